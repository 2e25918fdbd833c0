#!/usr/bin/env bash
# Installs what is missing, builds gpnpu and runs every test. Arguments go to configure.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_test_tools
# A build that was configured before Check was installed has no unit tests.
if ! grep -qs '^CHECK_LIBS = .*check' "$build_dir/Makefile"; then
    rm -f "$build_dir/Makefile"
fi
build "$@"

make -s -C "$build_dir" -j"$jobs" check VERBOSE=1
GPNPU=$build_dir/gpnpu "$venv/bin/pytest" --quiet --numprocesses="$jobs"
