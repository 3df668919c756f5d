#!/bin/bash
# install.sh DESTDIR PREFIX [FOLDER:FILE...]
# Makes corering's files below the prefix exactly those given; with none, that is uninstalling.
# A FILE may be a folder. One that ends in .in is a template, and loses that ending.
set -euo pipefail
umask 022

fail() {
    echo "$*" >&2
    exit 1
}

# Not every shell expands the ~ of PREFIX=~/.local.
absolute() {
    case $1 in
    \~ | \~/*) realpath -ms -- "$HOME${1#\~}" ;;
    *) realpath -ms -- "${1:-/}" ;;
    esac
}

destdir=$(absolute "$1") prefix=$(absolute "$2")
shift 2
root=${destdir%/}$prefix
# What was made, in order. Folders end in a slash, and those that were there before are not listed.
manifest=share/corering/installed-files
made=()

make_folder() {
    [[ ! -d $root/$1 ]] || return 0
    make_folder "$(dirname "$1")"
    mkdir "$root/$1"
    record "$1/"
}

record() {
    made+=("$1")
    [[ ! -f $root/$manifest ]] || echo "$1" >>"$root/$manifest"
}

fill_in() {
    local text escaped=${prefix// /\\ }
    text=$(<"$1")
    text=${text//@PREFIX@/"$prefix"}
    text=${text//@ESCAPED_PREFIX@/"${escaped//\'/\\\'}"}
    text=${text//@VERSION@/"$VERSION"}
    text=${text//@SONAME@/"$SONAME"}
    # The loader searches /usr/lib by itself.
    # shellcheck disable=SC2016 # The variable is pkg-config's.
    [[ $prefix != /usr ]] || text=${text//' -Wl,-rpath,${libdir}'/}
    printf '%s\n' "$text"
}

# A file is replaced and never overwritten, since a running program may have it mapped.
put() {
    local folder=$1 file=$2 name=${2##*/} mode=644
    local target=$root/$folder/${name%.in}

    if [[ -d $file ]]; then
        for file in "$file"/*; do put "$folder/$name" "$file"; done
        return
    fi
    make_folder "$folder"
    record "$folder/${name%.in}"
    [[ ! -x $file || $name == *.so* ]] || mode=755
    if [[ -L $file ]]; then
        ln -sfT "$(readlink "$file")" "$target"
    elif [[ $name == *.in ]]; then
        rm -f "$target"
        fill_in "$file" >"$target"
    else
        install -T -m "$mode" "$file" "$target"
    fi
}

# Python leaves these beside what it has imported.
remove_compiled() {
    local cache=${1%/*}/__pycache__ name=${1##*/}

    rm -f "$cache/${name%.py}".*.pyc
    rmdir "$cache" 2>/dev/null || true
}

# Removes what the manifest lists, but for the files just made and the folders that are not empty.
sweep() {
    local -A is_new=()
    local -a listed
    local path

    for path in "${made[@]}"; do is_new[$path]=yes; done
    # In reverse order, a folder comes after all that is in it.
    mapfile -t listed < <(LC_ALL=C sort -ru "$root/$manifest")
    for path in "${listed[@]}"; do
        if [[ -z $path || ${is_new[$path]-} || ! (-e $root/$path || -L $root/$path) ]]; then
            continue
        elif [[ $path != */ ]]; then
            rm "$root/$path"
            [[ $path != *.py ]] || remove_compiled "$root/$path"
        elif [[ -L $root/${path%/} ]] || ! rmdir "$root/$path" 2>/dev/null; then
            made+=("$path")
        fi
    done
}

if (($# == 0)); then
    [[ -f $root/$manifest ]] ||
        fail "\`make install\` has installed nothing in $root. Give the same PREFIX and DESTDIR."
    [[ -w $root/$manifest ]] || fail "Cannot write to $root. Use sudo."
    sweep
    echo "Removed corering from $root"
else
    [[ $prefix != *[\"\\\$#%:\;,[:cntrl:]]* ]] || fail "PREFIX cannot hold any of \" \\ \$ # % : ; ," \
        "since the loader, the linker, pkg-config or systemd would misread it: $prefix"
    if ! mkdir -p "$root" 2>/dev/null || [[ ! -w $root ]]; then
        fail "Cannot write to $root. Use sudo, or choose a prefix: make install PREFIX=~/.local"
    fi
    # The manifest grows as we go, so that an install that fails midway can be undone.
    make_folder "${manifest%/*}"
    made+=("$manifest")
    printf '%s\n' "${made[@]}" >>"$root/$manifest"
    for word; do put "${word%%:*}" "${word#*:}"; done
    sweep
    printf '%s\n' "${made[@]}" | LC_ALL=C sort >"$root/$manifest"
    echo "Installed corering $VERSION in $root"
fi

if [[ $EUID == 0 && ($root == /usr || $root == /usr/local) ]]; then
    PATH=$PATH:/sbin ldconfig
fi
