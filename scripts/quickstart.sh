#!/usr/bin/env bash
# Installs what is missing, builds gpnpu and runs ResNet-18. Arguments go to `gpnpu run`.
caller=$PWD
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

# shellcheck disable=SC2119 # The arguments are not for configure.
build >&2
gpnpu=$(realpath "$build_dir/gpnpu")
cd "$caller"
exec "$gpnpu" run zoo:resnet18 "$@"
