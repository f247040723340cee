# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# Debian's own kernels. They are unpacked into the cache and never installed. RELEASE is Debian's,
# such as bullseye; ABI is the kernel's `uname -r`.

# shellcheck source=tests/vm/lib/toolchain.sh
. "$vm_dir/lib/toolchain.sh"
# shellcheck source=tests/vm/lib/headers.sh
. "$vm_dir/lib/headers.sh"

stock_modules=(virtio_pci virtio_console virtio_rng 9pnet_virtio 9p overlay)

# stock_kernel NAME RELEASE SERIES: prints the folder of the kernel that was the newest of SERIES
# when it was first asked for.
stock_kernel() {
	local dir=$cache/kernels/$1-$2 abi
	cached "$dir" unpack_stock "$dir" "$2" "$3"
	abi=$(<"$dir/abi")
	[[ $abi == "$3".* ]] || say "Debian $2 no longer has Linux $3, so $1 is $abi"
	echo "$dir"
}

unpack_stock() {
	local dir=$1 abi
	need_packages kmod make xz-utils
	with_archive "$2" fetch_stock "$@"
	abi=$(<"$dir/abi")
	ln -s "$(kernel_file "$dir" vmlinuz)" "$dir/vmlinuz"
	if [ -d "$dir/root/usr/src/linux-headers-$abi" ]; then
		adapt_headers "$dir" "$abi"
	else
		generate_headers "$dir" "$abi"
	fi
	extract_boot_modules "$dir"
}

# fetch_stock DIR RELEASE SERIES
fetch_stock() {
	local dir=$1 release=$2 abi packages
	abi=$(choose_abi "$release" "$3")
	echo "$abi" >"$dir/abi"
	say "fetching Debian's kernel $abi"
	mapfile -t packages < <(kernel_packages "$release" "linux-image-$abi" "linux-headers-$abi" | sort -u)
	unpack_packages "$release" "$dir/root" "${packages[@]}"
	[[ ${packages[*]} == *linux-headers-* ]] || fetch_kernel_source "$dir" "$release" "$abi"
	fetch_toolchain "$dir" "$release" "$(printf '%s\n' "${packages[@]}" | sed -n '/^linux-kbuild-/p')"
}

# list_abis RELEASE image|headers: the oldest comes first.
list_abis() {
	archive_apt "$1" apt-cache pkgnames "linux-$2-" |
		sed -nE "s/^linux-$2-([0-9]+\.[0-9]+\.[0-9]+(-[0-9]+|\+[a-z0-9+]+)?-amd64)$/\1/p" | sort -V
}

# choose_abi RELEASE SERIES: once backports have moved on to a later series, they keep only the signed
# image and its source. That is enough if the image's package has the modules too; otherwise the
# series is gone, and the newest stands in for it.
choose_abi() {
	local release=$1 series=$2 abi
	abi=$(list_abis "$release" headers | sed -n "/^${series/./\\.}\./p" | tail -n 1)
	if [ -z "$abi" ]; then
		abi=$(list_abis "$release" image | sed -n "/^${series/./\\.}\./p" | tail -n 1)
		[[ $(package_field "$release" "linux-image-$abi" Depends) != *linux-modules-* ]] || abi=
	fi
	[ -n "$abi" ] || abi=$(list_abis "$release" headers | tail -n 1)
	printf '%s\n' "$series" "$abi" | sort -VC || die "Debian $release has no Linux $series or later"
	echo "$abi"
}

# kernel_packages RELEASE PACKAGE...: prints those that exist, and the parts of the kernel that they need.
kernel_packages() {
	local release=$1 package parts
	for package in "${@:2}"; do
		[ -n "$(package_field "$release" "$package" Version)" ] || continue
		echo "$package"
		mapfile -t parts < <(dependencies "$release" "$package" |
			sed -nE '/^linux-(base|binary|headers|kbuild|modules)-[0-9]/p')
		kernel_packages "$release" "${parts[@]}"
	done
}

# kernel_file DIR vmlinuz|config: later packages have them beside the modules instead of in /boot.
kernel_file() {
	local abi file
	abi=$(<"$1/abi")
	for file in "$1/root/boot/$2-$abi" "$1/root/usr/lib/modules/$abi/$2"; do
		[ ! -f "$file" ] || { echo "$file" && return; }
	done
	die "the packages of Linux $abi have no $2"
}

# Keeps only the modules that it takes to reach the root file system, numbered in load order.
extract_boot_modules() {
	local dir=$1 tree file name n=10
	local -A files=()
	tree=$(find "$dir/root" -type d -path '*/lib/modules/*/kernel' -prune)
	while read -r file; do
		name=${file##*/} name=${name%%.*}
		files[${name//-/_}]=$file
	done < <(find "$tree" -name '*.ko*')
	mkdir "$dir/modules"
	for name in "${stock_modules[@]}"; do
		extract_module "$name"
	done
	rm -r "$tree"
}

# Uses the variables of extract_boot_modules. A module with no file is built in, or already done.
extract_module() {
	local file=${files[$1]:-} needs need
	[ -n "$file" ] || return 0
	files[$1]=
	needs=$(PATH=$PATH:/usr/sbin:/sbin modinfo -F depends "$file")
	for need in ${needs//,/ }; do
		extract_module "${need//-/_}"
	done
	xz -dcf "$file" >"$dir/modules/$n-$1.ko"
	n=$((n + 1))
}
