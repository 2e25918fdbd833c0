#!/bin/sh
# For `make installcheck`: the command simulates, and each feature works or says what it lacks.
# Usage: installcheck.sh COMMAND [MODULE.la...], naming the modules that were built.
set -eu
gpnpu=$1
modules=$*
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export GPNPU_DB=runs.db XDG_CACHE_HOME="$scratch" XDG_CONFIG_HOME="$scratch"

has() {
    case $modules in *"gpnpu-$1.la"*) ;; *) return 1 ;; esac
}

# refuses WORD ARGUMENT...
refuses() {
    word=$1 status=0
    shift
    "$gpnpu" "$@" 2>message || status=$?
    if [ $status != 2 ] || ! grep -q "$word" message; then
        echo "gpnpu $*: expected status 2 and '$word'; found $status: $(cat message)" >&2
        exit 1
    fi
}

"$gpnpu" run zoo:resnet18 --timing-only | grep -qi cycles
if has cairo; then
    "$gpnpu" plot -o run.png
    test -s run.png
    has sdl || refuses SDL2 view
else
    refuses Cairo plot -o run.png
fi
has tls || refuses OpenSSL serve --listen 127.0.0.1:0
