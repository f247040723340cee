# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# The compiler for a stock kernel's modules. The kernel's configuration assumes the one that built it,
# and that and the headers' tools may need libraries that this machine's release lacks. They are then
# unpacked into DIR/tools, and made to load their libraries from there.

# kernel_compiler DIR: prints a name such as gcc-14.
kernel_compiler() {
	sed -nE 's/^CONFIG_CC_VERSION_TEXT="[^ ]*(gcc-[0-9]+) .*/\1/p' "$(kernel_file "$1" config)" | grep . ||
		die "cannot tell which compiler built $1"
}

# fetch_toolchain DIR RELEASE KBUILD_PACKAGE: under with_archive. Leaves the compiler at DIR/cc.
fetch_toolchain() {
	local dir=$1 release=$2 compiler wanted packages
	compiler=$(kernel_compiler "$dir")
	if grep -qsx "VERSION_CODENAME=${release%-backports}" /etc/os-release; then
		need_packages "$compiler" libelf1
		ln -s "/usr/bin/$compiler" "$dir/cc"
		return
	fi

	need_packages binutils patchelf
	# Without the tools' package, the headers are generated, and Kconfig looks for pahole.
	wanted=${3:-pahole}
	packages=$(archive_apt "$release" apt-get --simulate --no-install-recommends install \
		"$compiler" "$wanted" | awk '$1 == "Inst" && $2 !~ /^linux-/ { print $2 }')
	# shellcheck disable=SC2086 # a list of words
	unpack_packages "$release" "$dir/tools" $packages
	relocate_programs "$dir/tools" "$dir"/tools/usr/{bin,lib*/gcc} "$dir"/root/usr/lib/linux-kbuild-*
	ln -s "tools/usr/bin/x86_64-linux-gnu-$compiler" "$dir/cc"
}

# toolchain_variables DIR: prints lines for .kernelvariables, which Debian's kernel Makefile includes.
toolchain_variables() {
	echo "CC = $1/cc"
	[ ! -e "$1/tools/usr/bin/pahole" ] || echo "PAHOLE = $1/tools/usr/bin/pahole"
}

# relocate_programs ROOT FOLDER...: the programs in the FOLDERs that exist get ROOT's loader and libraries.
relocate_programs() {
	local root=$1 folder file loader
	loader=$(find "$root"/{,usr/}lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 2>/dev/null || true)
	[ -n "$loader" ] || die "$root has no dynamic loader"
	for folder in "${@:2}"; do
		[ -d "$folder" ] || continue
		while read -r file; do
			patchelf --print-interpreter "$file" >/dev/null 2>&1 || continue
			patchelf --set-interpreter "$loader" "$file"
			# Unlike RUNPATH, RPATH also holds for what the libraries need.
			patchelf --force-rpath --set-rpath "${loader%/*}:$root/usr/lib/x86_64-linux-gnu" "$file"
		done < <(find "$folder" -type f -perm -u+x)
	done
}
