#!/usr/bin/env bash
# Runs every test under ASan and UBSan, and those of the threaded parts under TSan.
# Usage: scripts/sanitize.sh [address|thread [PYTEST_ARGUMENT...]]
# With arguments for pytest, it runs only the tests that they choose.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

threaded_tests='sweep or remote or device or media or thread or batch'

# Python is not instrumented, so it loads the run-time library first, on behalf of libgpnpu. The
# programs that it starts must not inherit that, and it leaks by design.
write_python() {
    local folder=$1/python library
    library=$(clang -print-file-name="libclang_rt.$2-$(uname -m).so")
    # Clang 14's own crashes when it is preloaded, and GCC's serves the same calls.
    [[ $2 != tsan ]] || library=$(gcc -print-file-name=libtsan.so)
    mkdir -p "$folder"
    cat >"$folder/python" <<EOF
#!/bin/sh
export PYTHONPATH="$folder\${PYTHONPATH:+:\$PYTHONPATH}" ASAN_OPTIONS="\$ASAN_OPTIONS:detect_leaks=0"
LD_PRELOAD="$library" exec "$(realpath "$venv")/bin/python" "\$@"
EOF
    chmod +x "$folder/python"
    cat >"$folder/sitecustomize.py" <<EOF
import os, sys
sys.executable = "$folder/python"
os.environ.pop("LD_PRELOAD", None)
os.environ["ASAN_OPTIONS"] = os.environ["ASAN_OPTIONS"].removesuffix(":detect_leaks=0")
EOF
}

# Reports go to files, since a test may expect its process to fail, or never ask how it ended.
set_options() {
    local common="log_path=$1/report:allocator_may_return_null=1"
    export ASAN_OPTIONS=$common UBSAN_OPTIONS=$common:print_stacktrace=1
    export TSAN_OPTIONS=$common:ignore_noninstrumented_modules=1:die_after_fork=0
    export LSAN_OPTIONS=suppressions=$PWD/tests/leaks.supp:print_suppressions=0
    export CK_TIMEOUT_MULTIPLIER=10
}

run_unit_tests() {
    local folder=$1 kind=$2 programs
    if [[ $kind == address ]]; then
        make -s -C "$folder" -j"$jobs" check
        return
    fi
    programs=$(grep -lE 'crew|thread|gpnpu_sweep|gpnpu_stream' tests/unit/*_test.c | sed 's/\.c$//' | xargs)
    make -s -C "$folder" -j"$jobs" check check_PROGRAMS="$programs"
}

sanitize() {
    local kind=$1 checks=thread library=tsan chosen=(-k "$threaded_tests") status=0
    shift
    if [[ $kind == address ]]; then
        checks=address,undefined library=asan chosen=()
    fi
    local folder reports compiler="clang -fsanitize=$checks"
    folder=$(realpath -m "$build_dir-$kind")
    reports=$folder/reports
    rm -rf "$reports"
    mkdir -p "$reports"
    set_options "$reports"
    build_variant "$kind" CC="$compiler" \
        CFLAGS="-O1 -g1 -fno-omit-frame-pointer -fno-sanitize-recover=undefined" -- all
    write_python "$folder" "$library"

    if (($# == 0)); then
        run_unit_tests "$folder" "$kind" || status=1
        set -- --numprocesses="$jobs" "${chosen[@]}"
    fi
    CC=$compiler GPNPU_SANITIZER=$kind GPNPU_BUILD=$folder GPNPU=$folder/gpnpu \
        "$folder/python/python" -m pytest --quiet "$@" || status=1
    if grep -rE '^SUMMARY|ERROR|runtime error' "$reports" >&2; then
        status=1
    fi
    ((status == 0)) || failed+=("$kind")
}

if [[ ! ${1:-address} =~ ^(address|thread)$ ]]; then
    echo "Usage: $0 [address|thread [PYTEST_ARGUMENT...]]" >&2
    exit 2
fi
install_test_tools
install_sanitizers
failed=()
for kind in ${1:-address thread}; do
    sanitize "$kind" "${@:2}"
done
if ((${#failed[@]})); then
    echo "These failed: ${failed[*]}" >&2
    exit 1
fi
