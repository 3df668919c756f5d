#!/bin/bash
# deb.sh BUILD FOLDER:FILE...: makes BUILD/corering_VERSION_ARCHITECTURE.deb of these files.
set -euo pipefail
umask 022

if ! command -v dpkg-shlibdeps >/dev/null; then
    echo "make deb needs the package dpkg-dev" >&2
    exit 1
fi
architecture=$(dpkg --print-architecture)
package=$1/corering_${VERSION}_$architecture.deb
shift

# dpkg-shlibdeps expects the layout of a source package.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tree=$work/debian/corering
packaging/install.sh "$tree" /usr "$@" >/dev/null
rm "$tree/usr/share/corering/installed-files" # dpkg keeps the list.
find "$tree/usr/share" -path "*/share/man/*" -type f -exec gzip -9n {} +

mapfile -t binaries < <(find "$tree/usr/bin" "$tree/usr/lib/corering" -type f
    find "$tree/usr/lib" -maxdepth 1 -type f -name '*.so.*')
strip --strip-unneeded "${binaries[@]}"

mkdir "$tree/DEBIAN"
printf "%s corering (>= $VERSION)\n" "libcorering ${SONAME##*.}" "libcorering-read 1" >"$tree/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$tree/DEBIAN/triggers"
install -m 755 packaging/deb/postinst.sh "$tree/DEBIAN/postinst"
install -m 755 packaging/deb/prerm.sh "$tree/DEBIAN/prerm"
(cd "$tree" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)

# The MPI backends bind to the traced program's MPI, and PAPI is loaded on demand: neither is needed.
printf 'Source: corering\n\nPackage: corering\nArchitecture: any\n' >"$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O -xcorering --warnings=0 "${binaries[@]}")
suggests="bash-completion, pkg-config, python3-pandas"
if [[ -e $tree/usr/lib/corering/probe-counters ]]; then
    suggests+=", libpapi$(pkg-config --modversion papi | cut -d. -f1,2)"
fi

cat >"$tree/DEBIAN/control" <<END
Package: corering
Version: $VERSION
Architecture: $architecture
Maintainer: ${DEBFULLNAME:-The corering project}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du -sk --apparent-size "$tree/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Suggests: $suggests
Section: devel
Priority: optional
Description: tracer for parallel programs
 Threads write events into per-core rings in shared memory, and a collector
 streams them to disk. This package has the collector, the tools that run,
 analyse, show and export traces, the library and its headers, and the
 adapters for unmodified programs.
END
dpkg-deb --root-owner-group --build "$tree" "$package" >/dev/null
echo "Made $package"
