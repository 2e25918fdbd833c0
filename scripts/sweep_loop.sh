#!/usr/bin/env bash
# Sweeps OCM size and read bandwidth from a plain shell loop, with runs side by side in one store.
# Usage: scripts/sweep_loop.sh [MODEL [FOLDER]]
set -euo pipefail

gpnpu=${GPNPU:-$(dirname "$0")/../build/gpnpu}
model=${1:-zoo:resnet18}
folder=${2:-sweep}
tag=loop-$(date +%Y%m%d-%H%M%S)-$$
export GPNPU_DB=$folder/gpnpu.db

mkdir -p "$folder"
# Compiling once saves importing the model each time. The ELF is planned again for each OCM.

for ocm in 1MB 2MB 4MB 8MB 16MB; do
    jobs=()
    for bandwidth in 16GBps 32GBps 64GBps 128GBps; do
        "$gpnpu" run "$model" --timing-only --ocm-size "$ocm" --ext-rd-bw "$bandwidth" \
            --tag "$tag" >/dev/null &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do
        wait "$job"
    done
done

"$gpnpu" report --tag "$tag" --list
"$gpnpu" report --tag "$tag" --csv >"$folder/results.csv"
"$gpnpu" plot --tag "$tag" --x ocm_bytes --y fps --series ext_rd_bw_gbps -o "$folder/fps.svg"
echo "Wrote $folder/results.csv and $folder/fps.svg"
