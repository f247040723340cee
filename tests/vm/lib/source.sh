# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# Debian's kernel source, unpacked into the cache. SERIES is 7.3, 6.12 or 6.1.

# shellcheck source=tests/vm/lib/archive.sh
. "$vm_dir/lib/archive.sh"

# The series that Debian 12 lacks, and the release that has each.
declare -A source_releases=([7.3]=trixie-backports)

# source_tarball SERIES: installs or fetches the source if it is missing, and prints its file.
source_tarball() {
	local package=linux-source-$1 release=${source_releases[$1]:-} root=
	if [ -e "/usr/src/$package.tar.xz" ]; then
		:
	elif [ -n "$release" ]; then
		root=$cache/source/$package
		cached "$root" with_archive "$release" fetch_source "$release" "$package" "$root"
	else
		need_packages "$package"
	fi
	[ -e "$root/usr/src/$package.tar.xz" ] ||
		die "/usr/src/$package.tar.xz is missing: put a Linux $1 source archive there"
	echo "$root/usr/src/$package.tar.xz"
}

# fetch_source RELEASE PACKAGE DIR
fetch_source() {
	package_field "$1" "$2" Version | grep . >"$3/version" ||
		die "$1 no longer has $2: put a source archive at /usr/src/$2.tar.xz"
	say "fetching $2 from $1"
	unpack_packages "$1" "$3" "$2"
}

# source_version SERIES: prints the version of the source, as a name for folders.
source_version() {
	local tarball
	tarball=$(source_tarball "$1")
	case $tarball in
	/usr/src/*) dpkg-query -W -f '${Version}\n' "linux-source-$1" 2>/dev/null ;;
	*) cat "${tarball%/usr/src/*}/version" ;;
	esac | tr : _ | grep . || echo "$1-$(stat -L -c '%s %Y' "$tarball" | digest)"
}

# source_tree SERIES: prints the folder of the unpatched source, which must not be changed.
source_tree() {
	local dir
	dir=$cache/source/$(source_version "$1")
	cached "$dir" unpack_source "$1" "$dir"
	echo "$dir"
}

unpack_source() {
	need_packages xz-utils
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

# series_patches SERIES: leaves out the cover letter, which is number 0000.
series_patches() {
	printf '%s\n' "$checkout/kernel/patches/$1"/*.patch | grep -v '/0000-[^/]*$'
}

# apply_patches DIR PATCH...
apply_patches() {
	local patch
	for patch in "${@:2}"; do
		patch -d "$1" -p1 --silent --force --no-backup-if-mismatch <"$patch" >&2 ||
			die "$patch does not apply to the source in $1"
	done
}
