#!/bin/sh
# Prints the C table of some files, each named from below its first folder:
# embed.sh TABLE SOURCE_ROOT FOLDER/FILE...
set -eu
table=$1
root=$2
shift 2
echo '#include "toolchain/device_files.h"'
index=0
for file; do
    echo "static const unsigned char file_${index}[] = {"
    path=$root/$file
    [ -f "$path" ] || path=$file # a generated one
    od -An -v -tu1 "$path" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    index=$((index + 1))
done
echo "const npu_device_file ${table}[] = {"
index=0
for file; do
    echo "{\"${file#*/}\", file_$index, sizeof file_$index - 1},"
    index=$((index + 1))
done
echo '{0}};'
