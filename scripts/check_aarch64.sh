#!/usr/bin/env bash
# Cross-builds for aarch64, and requires the results of the native build from it under qemu-user.
# Usage: scripts/check_aarch64.sh [PYTEST_ARGUMENT...]
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

host=aarch64-linux-gnu
folder=$(realpath -m "$build_dir-aarch64")
sysroot=$folder/sysroot

# The packages are only unpacked, since installing another architecture's can displace the host's.
make_sysroot() {
    local state=$folder/apt package link
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state"
        -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=true)
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends libc6-dev "${core_libraries[@]}"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$state/unpacked"
    done
    find "$state/unpacked" -lname '/*' | while read -r link; do
        ln -sfnr "$state/unpacked$(readlink "$link")" "$link"
    done
    mv "$state/unpacked" "$sysroot"
    rm -r "$state"
}

install_packages gcc-$host libc6-dev-arm64-cross qemu-user clang lld
install_python tests/requirements.txt
[[ -d $sysroot ]] || make_sysroot
# shellcheck disable=SC2119 # The arguments are not for configure.
build
native=$(realpath "$build_dir/gpnpu")

PKG_CONFIG_SYSROOT_DIR=$sysroot \
    PKG_CONFIG_LIBDIR=$sysroot/usr/lib/$host/pkgconfig:$sysroot/usr/share/pkgconfig \
    build_variant aarch64 --host=$host --build="$(gcc -dumpmachine)" CC="$host-gcc --sysroot=$sysroot" \
    PKG_CONFIG=pkg-config GPNPU_FOR_BUILD="$native" --enable-werror \
    --without-cairo --without-sdl2 --without-openssl -- all

cat >"$folder/emulated" <<EOF
#!/bin/sh
exec qemu-aarch64 -L "$sysroot" "$folder/gpnpu" "\$@"
EOF
chmod +x "$folder/emulated"
GPNPU=$native GPNPU_FOREIGN=$folder/emulated \
    "$venv/bin/pytest" --quiet --numprocesses="$jobs" tests/release/test_foreign_host.py "$@"
