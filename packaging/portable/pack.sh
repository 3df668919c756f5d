#!/bin/bash
# pack.sh TOOLS TREE ARCHIVE: makes an installed tree independent of its place and of this host's
# libraries, and packs it.
set -euo pipefail
umask 022

fail() {
    echo "make portable: $*" >&2
    exit 1
}

tools=$1 tree=$2 archive=$3
libraries=$tools/libraries/lib
bundled=$tree/lib/corering/bundled
licenses=$tree/share/doc/corering/licenses
PATH=$PATH:$tools/compiler/bin

is_everywhere() {
    [[ $1 =~ ^(lib(c|m|dl|rt|util|pthread|resolv|gcc_s)\.so|ld-linux) ]]
}

# What is loaded into a traced program.
is_guest() {
    [[ $1 == "$tree"/lib/libcorering.so* || $1 =~ ^"$tree"/lib/corering/(libcorering-|kokkos-|mpi/) ]]
}

binaries() {
    find "$tree" -type f -exec sh -c 'for f; do head -c 4 "$f" | grep -q .ELF && echo "$f"; done; :' - {} +
}

keep_license() {
    local record package
    record=$(grep -lF "\"lib/$1\"" "$tools"/libraries/conda-meta/*.json | head -n 1)
    package=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
    mkdir -p "$licenses/${package##*/}"
    grep -E '^ {2,4}"(name|version|license)":' "$record" >"$licenses/${package##*/}/package"
    [[ ! -d $package/info/licenses ]] || cp -rL "$package/info/licenses/." "$licenses/${package##*/}"
}

# bundle NAME NEW-NAME
bundle() {
    [[ ! -e $bundled/$2 ]] || return 0
    install -D -m 644 "$libraries/$1" "$bundled/$2"
    keep_license "$1"
    strip --strip-unneeded "$bundled/$2"
    patchelf --set-soname "$2" "$bundled/$2"
    relink "$bundled/$2"
}

# Bundled libraries get names of their own. So neither LD_LIBRARY_PATH nor a program that loads the
# reader can mix them up with another version.
relink() {
    local file=$1 needed folder path=''

    for needed in $(patchelf --print-needed "$file"); do
        if is_everywhere "$needed"; then
            continue
        elif [[ -e $tree/lib/$needed ]]; then
            folder=$tree/lib
        elif is_guest "$file"; then
            fail "$file would bring $needed into the traced program"
        else
            bundle "$needed" "corering-$needed"
            patchelf --replace-needed "$needed" "corering-$needed" "$file"
            folder=$bundled
        fi
        folder=\$ORIGIN/$(realpath --relative-to="${file%/*}" "$folder")
        [[ $path: == *:"$folder":* ]] || path+=:$folder
    done
    # These load PAPI when counters are asked for.
    [[ $file != "$tree"/lib/libcorering.so* ]] || path+=:\$ORIGIN/corering/bundled
    [[ $file != */probe-counters ]] || path+=:\$ORIGIN/bundled
    patchelf --remove-rpath "$file"
    [[ -z $path ]] || patchelf --set-rpath "${path#:}" "$file"
}

check_glibc() {
    local newest
    newest=$({ readelf -V "$1" | grep -oP 'Name: GLIBC_\K\S+' || :; echo 2.28; } | grep -v PRIVATE |
        sort -V | tail -n 1)
    [[ $newest == 2.28 ]] || fail "$1 needs glibc $newest"
}

# A unit needs an absolute path, and `make uninstall` has no part in this.
rm -r "$tree/lib/systemd" "$tree/share/corering/installed-files"
# shellcheck disable=SC2016 # The variable is pkg-config's.
sed -i 's|^prefix=.*|prefix=${pcfiledir}/../..|' "$tree"/lib/pkgconfig/*.pc

mapfile -t own < <(binaries)
strip --strip-debug "${own[@]}"
for file in "${own[@]}"; do relink "$file"; done
papi=$(patchelf --print-soname "$libraries/libpapi.so")
bundle "$papi" "$papi"
for package in libcyaml-dev libiberty-dev libncurses-dev libopen-trace-format2-dev; do
    install -D -m 644 "/usr/share/doc/$package/copyright" "$licenses/$package/copyright"
done
binaries | while read -r file; do check_glibc "$file"; done

tar --create --directory="${tree%/*}" --sort=name --owner=0 --group=0 --numeric-owner \
    --mode=u+w,go=rX "${tree##*/}" | gzip -n >"$archive.part"
mv "$archive.part" "$archive"
echo "Made $archive"
