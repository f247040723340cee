# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# Debian's own kernels. They are unpacked into the cache and never installed.

stock_modules=(virtio_pci virtio_console virtio_rng 9pnet_virtio 9p overlay)

# stock_kernel NAME METAPACKAGE: prints the folder of the kernel whose headers METAPACKAGE
# depends on.
stock_kernel() {
	local headers dir
	command -v apt-cache >/dev/null || die "$1 is Debian's own kernel, and needs apt to fetch it"
	headers=$(dependencies "$2" linux-headers-)
	[ -n "$headers" ] || die "apt does not know $2: run apt-get update on Debian 12"
	dir=$cache/kernels/$1-${headers#linux-headers-}
	cached "$dir" unpack_stock "$dir" "${headers#linux-headers-}"
	echo "$dir"
}

# dependencies PACKAGE PREFIX: prints PACKAGE's direct dependencies that start with PREFIX.
dependencies() {
	{ LC_ALL=C apt-cache depends "$1" 2>/dev/null || true; } | sed -n "s/^ *Depends: \($2.*\)/\1/p"
}

unpack_stock() {
	local dir=$1 release=$2 packages deb
	need_packages gcc-12 kmod libelf1 make xz-utils
	say "fetching Debian's kernel $release"
	mapfile -t packages < <(dependencies "linux-headers-$release" 'linux-\(headers\|kbuild\)-')
	logged "$dir/fetch.log" env -C "$dir" apt-get download \
		"linux-image-$release" "linux-headers-$release" "${packages[@]}"
	for deb in "$dir"/*.deb; do
		dpkg-deb -x "$deb" "$dir/root"
		rm "$deb"
	done

	ln -s "root/boot/vmlinuz-$release" "$dir/vmlinuz"
	ln -s "root/usr/src/linux-headers-$release" "$dir/build"
	sed -i "s| /usr/src/| $dir/root/usr/src/|" "$dir/build/Makefile"
	# With this file there, Kbuild would need pahole to give each module BTF.
	rm -f "$dir/build/vmlinux"
	extract_boot_modules "$dir" "$release"
}

# Keeps only the modules that it takes to reach the root file system, numbered in load order.
extract_boot_modules() {
	local dir=$1 release=$2 modules base file target n=10
	modules=$(find "$dir/root" -type d -path "*/lib/modules/$release" -prune)
	base=${modules%/lib/modules/*}
	PATH=$PATH:/usr/sbin:/sbin
	logged "$dir/fetch.log" depmod -b "$base" "$release"

	mkdir "$dir/modules"
	modprobe -C /dev/null -d "$base" -S "$release" --show-depends -a "${stock_modules[@]}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
		while read -r file; do
			target=$dir/modules/$((n++))-${file##*/}
			xz -dcf "$file" >"${target%.xz}"
		done
	rm -r "$modules"
}
