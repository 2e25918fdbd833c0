#!/usr/bin/env bash
# Fuzzes parsers under ASan and UBSan, and fails at the first finding.
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]. Each target gets SECONDS (600) of CPU time.
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

seconds=${1:-600}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then
    for source in tests/fuzz/*_fuzz.c; do
        targets+=("$(basename "$source" _fuzz.c)")
    done
fi

install_packages clang lld
install_sanitizers
install_python tests/requirements.txt
# The ordinary build writes the seeds.
# shellcheck disable=SC2119 # The arguments are not for configure.
build
fuzz_dir=$(realpath -m "$build_dir-fuzz")
corpora=$(realpath -m "${GPNPU_CORPORA:-$fuzz_dir/corpora}")
build_variant fuzz CC=clang --disable-shared --without-cairo --without-sdl2 \
    CFLAGS="-O1 -g1 -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all" \
    -- "${targets[@]/*/tests/fuzz/&_fuzz}"

# Runs until the target has had its CPU time, which on a busy machine is longer than that on the clock.
fuzz() {
    local target=$1 corpus=$corpora/$1 used=0 TIMEFORMAT='%0U + %0S' spent
    local log=$corpus.log
    if [[ ! -d $corpus ]]; then
        mkdir -p "$corpus"
        GPNPU=$build_dir/gpnpu PYTHONPATH=tests/e2e "$venv/bin/python" \
            "tests/fuzz/${target}_seeds.py" "$corpus"
    fi
    while ((used < seconds)); do
        # A huge allocation is to fail, as it would without the sanitizer, and be reported as an error.
        spent=$({ time ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=1024 \
            "$fuzz_dir/tests/fuzz/${target}_fuzz" "$corpus" -artifact_prefix="$corpus-" \
            -max_total_time=$((seconds - used)) -timeout=120 -rss_limit_mb=4096 \
            -malloc_limit_mb=1000000000 </dev/null >"$log" 2>&1; } 2>&1) || {
            tail -n 60 "$log" >&2
            echo "$target: a finding; the log is $log" >&2
            exit 1
        }
        ((used += spent > 0 ? spent : 1))
    done
    echo "$target: no finding in $used s; $(grep -o 'cov: [0-9]*' "$log" | tail -n 1)"
}

for target in "${targets[@]}"; do
    fuzz "$target"
done
