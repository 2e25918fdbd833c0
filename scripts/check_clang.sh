#!/usr/bin/env bash
# Tests the toolchain on the newest clang and lld of conda-forge, or on the given major version.
# Usage: scripts/check_clang.sh [VERSION [PYTEST_ARGUMENT...]]
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba on the PATH, to install clang from conda-forge." >&2
    exit 1
fi
version=${1:+=$1}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Apart, since an lld that lags behind would hold clang back.
for tool in clang lld; do
    micromamba create --quiet --yes --prefix "$work/$tool" --override-channels \
        --channel conda-forge "$tool$version"
done
export GPNPU_CLANG=$work/clang/bin/clang GPNPU_LLD=$work/lld/bin/ld.lld
echo "clang $("$GPNPU_CLANG" -dumpversion), $("$GPNPU_LLD" --version)"

install_test_tools
# shellcheck disable=SC2119 # The arguments are not for configure.
build
GPNPU=$(realpath "$build_dir/gpnpu") "$venv/bin/pytest" -q "${@:2}" \
    tests/e2e/test_{toolchain,newer_clang,opencl,opencl_builtins,launch,blocks,debugging}.py \
    tests/e2e/test_{custom_ops,custom_blocks,language,language_intrinsics}.py
