#!/usr/bin/env bash
# Makes a release, and checks it as its users would.
# Usage: scripts/check_install.sh [STEP...], of these; by default all:
#   archive    the release holds each file of the repository, and no cache
#   distcheck  `make distcheck` with clang, and warnings as errors
#   installed  the installed command and library, and a wheel made from a git URL, work with their
#              sources deleted, and a build without SDL2, Cairo or OpenSSL says what it lacks
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

fail() {
    echo "$*" >&2
    exit 1
}

check_distcheck() {
    make -s -C "$build_dir" -j"$jobs" distcheck \
        DISTCHECK_CONFIGURE_FLAGS="--quiet --enable-werror CC=clang CFLAGS=-O1"
}

unpack_release() {
    [[ ! -d $work/source ]] || return 0
    make -s -C "$build_dir" dist
    mkdir "$work/source"
    tar -xf "$build_dir/$("$build_dir/gpnpu" --version | tr ' ' -).tar.gz" \
        -C "$work/source" --strip-components=1
}

check_archive() {
    local missing stray
    unpack_release
    stray=$(find "$work/source" -name '*cache*' -type d -o -name '*.pyc' \
        -o -name '*.o' ! -path '*/fixtures/*')
    [[ -z $stray ]] || fail "The release should not hold: $stray"
    [[ -e .git ]] || return 0
    missing=$(git ls-files | while read -r file; do [[ -e $work/source/$file ]] || echo "$file"; done)
    [[ -z $missing ]] || fail "The release lacks: $missing"
}

# install_release PREFIX CONFIGURE_OPTION... The optional features are modules, so a later call
# compiles only those. What is checked is the packaging, so it saves the optimizer's time.
install_release() {
    local folder=$work/source/build
    mkdir -p "$folder"
    (cd "$folder" && ../configure --quiet --disable-dependency-tracking --enable-werror \
        CFLAGS=-O0 --prefix="$1" "${@:2}")
    make -s -C "$folder" -j"$jobs"
    make -s -C "$folder" install >/dev/null
    make -s -C "$folder" installcheck
}

check_installed() {
    local prefix=$work/préfix moved="$work/moved préfix" wheel_venv="$work/wheel vénv" left
    local pip=("$wheel_venv/bin/python" -m pip --quiet --disable-pip-version-check)
    install_packages g++ man-db bash-completion
    unpack_release
    install_release "$prefix" --without-sdl2 --without-cairo --without-openssl
    install_release "$prefix" --without-sdl2
    install_release "$prefix"
    # Libtool cannot install under a name with a space, but an installation can move there.
    cp -a "$prefix" "$moved"
    make -s -C "$work/source/build" uninstall >/dev/null
    left=$(find "$prefix" -mindepth 1 \( ! -type d -o -name '*gpnpu*' \))
    [[ -z $left ]] || fail "make uninstall left: $left"

    # What pip builds from a URL is the wheel, so one build checks both.
    git -C "$work/source" init --quiet
    git -C "$work/source" add --all
    git -C "$work/source" -c user.name=check -c user.email= commit --quiet --message=Release
    python3 -m venv "$wheel_venv"
    env -u GPNPU_BUILD CFLAGS=-O0 \
        "${pip[@]}" wheel --no-deps --wheel-dir "$work" "git+file://$work/source"
    "${pip[@]}" install "$work"/gpnpu-*.whl
    rm -rf "$work/source" "$prefix"

    GPNPU=$(realpath "$build_dir/gpnpu") GPNPU_PREFIX=$moved GPNPU_WHEEL_VENV=$wheel_venv \
        "$venv/bin/pytest" --quiet --numprocesses="$jobs" tests/release/test_installed.py
}

(($#)) || set -- archive distcheck installed
for step; do
    [[ $step =~ ^(archive|distcheck|installed)$ ]] ||
        fail "Usage: $0 [archive] [distcheck] [installed]"
done
install_test_tools
install_packages git
# shellcheck disable=SC2119 # The arguments are not for configure.
build
for step; do
    "check_$step"
    echo "$step: passed"
done
