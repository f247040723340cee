# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# Packages of any Debian release, from this machine's mirror. Each RELEASE has its own apt state in
# the cache, so the machine's is left alone, nothing is installed, and root is not needed.

archive_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# archive_apt RELEASE apt-get|apt-cache ARGUMENT...
archive_apt() {
	local state=$cache/apt/$1
	LC_ALL=C "$2" -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::Etc::Preferences=/dev/null -o Dir::Etc::PreferencesParts=/dev/null \
		-o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state" \
		-o APT::Architecture=amd64 -o APT::Architectures=amd64 -o APT::Sandbox::User="$(id -un)" \
		-o Acquire::Retries=3 "${@:3}"
}

# archive_mirror debian|debian-security: prints nothing if the machine has no such source. Cloud images
# name a list of mirrors.
archive_mirror() {
	# shellcheck disable=SC2016 # apt expands it
	apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Component: main' |
		awk -v end="/$1([.]list)?/$" '$0 ~ end && !found++'
}

# archive_sources RELEASE: backports need their base release, and some of their kernels their source.
archive_sources() {
	local base=${1%-backports} key="[signed-by=$archive_keyring]" mirror security
	mirror=$(archive_mirror debian) security=$(archive_mirror debian-security)
	[ -n "$mirror" ] || die "$1's packages come from a mirror of Debian, and apt's sources name none"
	echo "deb $key $mirror $base main"
	if [ "$base" != "$1" ]; then
		echo "deb $key $mirror $1 main"
		echo "deb-src $key $mirror $1 main"
	elif [ -n "$security" ]; then
		echo "deb $key $security $base-security main"
	fi
}

# with_archive RELEASE COMMAND...: runs COMMAND with fresh lists, since the archive drops a package
# soon after its successor arrives.
with_archive() {
	command -v apt-get >/dev/null || die "Debian $1's packages are fetched with apt, which is missing"
	need_packages debian-archive-keyring
	locked "$cache/apt/$1.lock" update_and_run "$@"
}

update_and_run() {
	local state=$cache/apt/$1
	mkdir -p "$state/lists/partial"
	archive_sources "$1" >"$state/sources.list"
	: >"$state/log"
	logged "$state/log" archive_apt "$1" apt-get --error-on=any update
	"${@:2}"
}

# unpack_packages RELEASE DIR PACKAGE...: under with_archive. Apt checks each against the signed lists.
unpack_packages() {
	local release=$1 dir=$2 deb
	shift 2
	mkdir -p "$dir/debs"
	(cd "$dir/debs" && logged "$cache/apt/$release/log" archive_apt "$release" apt-get download "$@")
	for deb in "$dir"/debs/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$dir/debs"
}

# package_field RELEASE PACKAGE FIELD: under with_archive. Prints nothing for an unknown package.
package_field() {
	{ archive_apt "$1" apt-cache --no-all-versions show "$2" 2>/dev/null || true; } | sed -n "s/^$3: //p"
}

# dependencies RELEASE PACKAGE: under with_archive. Of alternatives, it prints the first.
dependencies() {
	package_field "$1" "$2" Depends | tr , '\n' | awk '{ print $1 }'
}
