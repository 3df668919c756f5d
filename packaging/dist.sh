#!/bin/bash
# dist.sh NAME FOLDER: packs the source as FOLDER/NAME.tar.gz. The same source gives the same bytes.
set -euo pipefail
name=$1 tarball=$2/$1.tar.gz

if [[ -e .git ]]; then
    list=(git ls-files -z)
    : "${SOURCE_DATE_EPOCH:=$(git log -1 --format=%ct)}"
else
    # In an unpacked tarball: all but what .gitignore names.
    list=(find . '(' -path './build*' -o -path "./$2" -o -path ./trace -o -name __pycache__ -o
        -name '.*_cache' -o -name node_modules ')' -prune -o ! -type d -printf '%P\0')
    : "${SOURCE_DATE_EPOCH:=$(stat -c %Y Makefile)}"
fi

mkdir -p "$2"
trap 'rm -f "$tarball.part"' EXIT
"${list[@]}" | LC_ALL=C sort -z |
    tar --create --null --files-from=- --transform="s|^|$name/|S" --mtime="@$SOURCE_DATE_EPOCH" \
        --owner=0 --group=0 --numeric-owner --mode=u+w,go=rX | gzip -9n >"$tarball.part"
mv "$tarball.part" "$tarball"
echo "Made $tarball"
