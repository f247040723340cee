# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# Debian's kernel source, unpacked into the cache. SERIES is 6.12 or 6.1.

source_tarball() {
	echo "/usr/src/linux-source-$1.tar.xz"
}

# source_version SERIES: installs the source if it is missing, and prints its version.
source_version() {
	local tarball
	tarball=$(source_tarball "$1")
	[ -e "$tarball" ] || need_packages "linux-source-$1" xz-utils
	[ -e "$tarball" ] || die "$tarball is missing: put a Linux $1 source archive there"
	dpkg-query -W -f '${Version}\n' "linux-source-$1" 2>/dev/null | tr : _ | grep . ||
		echo "$1-$(stat -L -c '%s %Y' "$tarball" | digest)"
}

# source_tree SERIES: prints the folder of the unpatched source, which must not be changed.
source_tree() {
	local dir
	dir=$cache/source/$(source_version "$1")
	cached "$dir" unpack_source "$1" "$dir"
	echo "$dir"
}

unpack_source() {
	say "unpacking the source of Linux $1"
	tar -I 'xz -T0' -xf "$(source_tarball "$1")" -C "$2" --strip-components=1 --no-same-owner
}

# link_source SERIES DIR: fills DIR with hard links to the source. That is safe to patch,
# because patch replaces a file and does not write into it.
link_source() {
	local tree
	tree=$(source_tree "$1")
	cp -al "$tree"/* "$2"
}

series_patches() {
	printf '%s\n' "$checkout/kernel/patches/$1"/*.patch
}

# apply_patches DIR PATCH...
apply_patches() {
	local patch
	for patch in "${@:2}"; do
		patch -d "$1" -p1 --silent --force --no-backup-if-mismatch <"$patch" >&2 ||
			die "$patch does not apply to the source in $1"
	done
}
