#!/bin/sh
# Builds the kernel and its tiling library in the current folder, and launches it on random
# matrices. Arguments go to `gpnpu launch`. GPNPU names the command.
set -eu
here=$(dirname "$0")
gpnpu=${GPNPU:-gpnpu}

"$gpnpu" cc -c "$here/kernel.c" -o kernel.o
cc -shared -fPIC -O2 -I"$here/../../include" "$here/tiling.c" -o tiling.so
"$gpnpu" launch kernel.o matmul_leaky_relu \
    random:1024x256 random:256x640 random:640 zeros:1024x640 \
    --tiling tiling.so --attribute slope=0.001 "$@"
