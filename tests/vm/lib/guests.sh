# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# The table of guests.

# shellcheck source=tests/vm/lib/source.sh
. "$vm_dir/lib/source.sh"
# shellcheck source=tests/vm/lib/build.sh
. "$vm_dir/lib/build.sh"
# shellcheck source=tests/vm/lib/stock.sh
. "$vm_dir/lib/stock.sh"

declare -A guests=(
	[patched-7.3]='built_kernel 7.3 patched base release accel'
	[plain-7.3]='built_kernel 7.3 unpatched base release'
	[patched-6.12]='built_kernel 6.12 patched base release accel'
	[debug-6.12]='built_kernel 6.12 patched base debug accel'
	[plain-6.12]='built_kernel 6.12 unpatched base release'
	[patched-6.1]='built_kernel 6.1 patched base release accel'
	[stock-7.3]='stock_kernel trixie-backports 7.3'
	[stock-6.18]='stock_kernel trixie-backports 6.18'
	[stock-6.12]='stock_kernel bookworm 6.12'
	[stock-6.1]='stock_kernel bookworm 6.1'
	[stock-5.10]='stock_kernel bullseye 5.10'
)

check_guest_name() {
	[[ -n $1 && -n ${guests[$1]:-} ]] ||
		die_usage "there is no kernel '$1'; choose from:" \
			"$(printf '%s\n' "${!guests[@]}" | sort | paste -sd ' ')"
}

# guest_kernel NAME: builds or fetches the kernel if needed, and prints a folder that holds
#   vmlinuz   the image
#   build/    the KDIR for modules
#   modules/  what the initramfs has to load, in the order of their names (if anything)
guest_kernel() {
	local recipe dir
	read -ra recipe <<<"${guests[$1]}"
	dir=$("${recipe[0]}" "$1" "${recipe[@]:1}")
	touch -c "$dir/.complete"
	forget_unused_kernels
	echo "$dir"
}

# guest_arguments NAME: prints what the guest adds to the kernel's command line.
guest_arguments() {
	case $1 in
	debug-*) echo panic_on_warn=1 ;;
	stock-*) echo mitigations=off ;;
	esac
}

forget_unused_kernels() {
	local stamp
	for stamp in "$cache"/kernels/*/.complete; do
		if [ -n "$(find "$stamp" -mtime +30 2>/dev/null)" ] && rm "$stamp" 2>/dev/null; then
			rm -rf "${stamp%/*}"
		fi
	done
}
