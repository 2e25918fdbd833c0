#!/bin/sh
# Prints the C table of the device files: embed.sh SOURCE_ROOT kernels/FILE...
set -eu
cd "$1"
shift
echo '#include "toolchain/device_files.h"'
index=0
for file; do
    echo "static const unsigned char file_${index}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    index=$((index + 1))
done
echo 'const npu_device_file npu_device_files[] = {'
index=0
for file; do
    echo "{\"${file#kernels/}\", file_$index, sizeof file_$index - 1},"
    index=$((index + 1))
done
echo '{0}};'
