# shellcheck shell=bash
# Set-up that the other scripts share. Sourcing it moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_dir=${GPNPU_BUILD:-build}
venv=${GPNPU_VENV:-.venv}
jobs=$(nproc)

core_libraries=(
    libcjson-dev libdw-dev libelf-dev libexif-dev libjpeg-dev libpng-dev libprotobuf-c-dev
    libsqlite3-dev libxxhash-dev libzstd-dev
)
build_packages=(
    gcc libc6-dev make autoconf automake libtool pkgconf libonnx-dev protobuf-c-compiler
    "${core_libraries[@]}" libcairo2-dev libpango1.0-dev fonts-dejavu-core libsdl2-dev libssl-dev
)

# Installs those of the Debian packages that are missing.
install_packages() {
    if ! command -v dpkg-query >/dev/null; then
        echo "This is not Debian; assuming that the equivalents of these are installed: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed* ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo. As root, run: apt-get install ${missing[*]}" >&2
            exit 1
        fi
        as_root=(sudo)
    fi
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Installs a requirements file into the virtual environment, which it makes if need be.
install_python() {
    install_packages python3 python3-venv ca-certificates
    [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$1"
}

install_test_tools() {
    install_packages check clang lld llvm qemu-user gdb-multiarch locales pocl-opencl-icd \
        xvfb xdotool poppler-utils fonts-droid-fallback groff-base sqlite3 verilator g++ \
        yosys qflow-tech-osu018
    install_python tests/requirements.txt
}

# Clang's sanitizers and libFuzzer.
install_sanitizers() {
    install_packages clang llvm
    install_packages "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev"
}

# After an update, the old configure may name files that are gone.
generate_configure() {
    [[ configure -nt configure.ac && -f Makefile.in ]] || autoreconf --install --force
}

# configure_in FOLDER OPTION...
configure_in() {
    local folder=$1 root
    shift
    generate_configure
    mkdir -p "$folder"
    root=$(realpath --relative-to="$folder" .)
    (cd "$folder" && "$root/configure" --quiet "$@")
}

# Arguments go to configure. Without any, a configured build keeps its options.
build() {
    install_packages "${build_packages[@]}"
    if (($#)) || [[ ! -f $build_dir/Makefile ]]; then
        configure_in "$build_dir" "$@"
    else
        generate_configure
    fi
    make -s -C "$build_dir" -j"$jobs"
}

# build_variant NAME CONFIGURE_OPTION... -- [MAKE_TARGET...] builds beside the ordinary build.
build_variant() {
    local folder=$build_dir-$1 options=()
    shift
    while [[ $1 != -- ]]; do
        options+=("$1")
        shift
    done
    shift
    install_packages "${build_packages[@]}"
    [[ -f $folder/Makefile ]] || configure_in "$folder" "${options[@]}"
    # make builds the generated sources first only for its own targets.
    # shellcheck disable=SC2016 # This is make's variable.
    make -s -C "$folder" --eval '.SECONDEXPANSION:' --eval 'generated: $$(BUILT_SOURCES)' generated
    make -s -C "$folder" -j"$jobs" "$@"
}
