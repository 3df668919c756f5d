#!/bin/bash
# tools.sh FOLDER: sets up there a compiler and libraries that need no more than glibc 2.28.
set -euo pipefail

fail() {
    echo "$*" >&2
    exit 1
}

tools=$(realpath -m "$1")
command -v micromamba >/dev/null ||
    fail "make portable needs micromamba, to get a compiler and libraries for glibc 2.28." \
        "See docs/install.md."
[[ $tools != *[[:space:]]* ]] || fail "make portable cannot build in a path with a space: $tools"
pkg-config --exists libcyaml libsystemd ncursesw 'otf2 >= 3' ||
    fail "make portable needs all that \`scripts/install-packages build\` installs."
platform=linux-$(uname -m)
platform=${platform/x86_64/64}

get() {
    CONDA_OVERRIDE_GLIBC=2.28 micromamba create -y -q --override-channels -c conda-forge \
        -p "$tools/$1" "${@:2}" >/dev/null
}

rm -rf "$tools"
# RHEL 8's GCC and glibc, and RHEL 9's GLib.
get compiler "gcc_impl_$platform=8.5" "sysroot_$platform=2.28" patchelf
get libraries glib=2.68 elfutils jansson libdeflate libmicrohttpd libsystemd0 liburing papi \
    xxhash yaml zlib zstd
get openmpi --no-deps openmpi=5
get mpich --no-deps 'mpich=4.3=h*'
# Only the headers are used. The adapter loads the CUPTI of the host on which it runs.
[[ $platform != linux-64 ]] || get cuda 'cuda-version=13.*' cuda-{cupti,cudart,nvtx}-dev cuda-crt-dev_linux-64

# conda-forge lacks these, and its ncurses cannot read a host's terminal descriptions. A static
# library names no version of glibc, so this host's will do.
borrowed=$tools/borrowed
mkdir -p "$borrowed"/{include,lib/pkgconfig}
cp -rL /usr/include/{cyaml,libiberty,otf2,systemd,{curses,ncurses,ncurses_dll,term,unctrl}.h} "$borrowed/include"
for library in lib{cyaml,iberty,open-trace-format2,ncursesw,tinfo}.a; do
    cp "$(cc -print-file-name="$library")" "$borrowed/lib"
    # Since 2.38, glibc's headers give strtol and its kin other names.
    nm -u "$borrowed/lib/$library" 2>/dev/null |
        sed -n 's/.* \(__isoc23_\(.*\)\)/\1 \2/p' | sort -u >"$borrowed/names"
    [[ ! -s $borrowed/names ]] || objcopy --redefine-syms="$borrowed/names" "$borrowed/lib/$library"
done

describe() {
    printf 'Name: %s\nDescription:\nVersion: %s\nLibs: %s\n' "$1" "$(pkg-config --modversion "$1")" \
        "$2" >"$borrowed/lib/pkgconfig/$1.pc"
}
describe libcyaml "-lcyaml -lyaml"
describe otf2 "-lopen-trace-format2 -lm"
describe ncursesw "-l:libncursesw.a -l:libtinfo.a"
describe libsystemd -l:libsystemd.so.0
touch "$tools/ready"
