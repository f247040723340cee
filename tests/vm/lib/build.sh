# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# Guest kernels that are built from source. A FRAGMENT is a file in tests/vm/config.

build_packages=(bc bison ccache flex gcc libc6-dev libelf-dev make patch perl xz-utils)

# The debug guest leaves the sanitizers out of folders that never see the module's memory, since they
# nearly double the time to compile. Kbuild expands this in each folder; "n" means no.
unrelated='arch/x86/events/% arch/x86/kernel/apic/% arch/x86/kernel/cpu/% arch/x86/pci/% crypto/% net/%'
unrelated+=' drivers/acpi/% drivers/pci/% drivers/pnp/% drivers/tty/% drivers/virtio/%'
unrelated+=' fs/9p/% fs/netfs/% fs/overlayfs/% kernel/events/% kernel/irq/% lib/crypto/%'
unless_unrelated="\$(if \$(filter $unrelated,\$(obj)/),n)"

# built_kernel NAME SERIES patched|unpatched FRAGMENT...: prints the kernel's folder.
built_kernel() {
	local name=$1 series=$2 patches=$3 version key dir
	shift 3
	version=$(source_version "$series")
	key=$({
		echo "$version"
		config_options "$series" "$@"
		guest_patches "$series" "$patches" | xargs -d '\n' cat
	} | digest)
	dir=$cache/kernels/$name-$key
	cached "$dir" build_kernel "$dir" "$series" "$patches" "$@"
	echo "$dir"
}

# guest_patches SERIES patched|unpatched
guest_patches() {
	local int3=$vm_dir/qemu-int3-$1.patch
	[ -e "$int3" ] || int3=$vm_dir/qemu-int3.patch
	echo "$int3"
	[ "$2" = unpatched ] || series_patches "$1"
}

# config_options SERIES FRAGMENT...: a fragment that is named after SERIES amends the others.
config_options() {
	local fragments=("${@:2}")
	[ ! -e "$vm_dir/config/$1" ] || fragments=("$1" "${fragments[@]}")
	# shellcheck disable=SC2016 # awk expands it
	env -C "$vm_dir/config" awk -F = \
		'/^-/ { dropped[substr($1, 2)] } /^CONFIG_/ && !($1 in dropped)' "${fragments[@]}"
}

build_kernel() {
	local dir=$1 series=$2 patches=$3
	shift 3
	say "building ${dir##*/}, which takes up to ten minutes on two cores (log: $dir/build.log)"
	prepare_tree "$dir" "$series" "$patches" "$@"
	# Module.symvers, which module builds need, is only written by the modules target.
	kernel_make "$dir" bzImage modules
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
}

# prepare_tree DIR SERIES patched|unpatched FRAGMENT...: leaves DIR ready for kernel_make.
prepare_tree() {
	local dir=$1 series=$2 patches=$3 files dropped
	shift 3
	need_packages "${build_packages[@]}"
	link_source "$series" "$dir"
	mapfile -t files < <(guest_patches "$series" "$patches")
	apply_patches "$dir" "${files[@]}"

	config_options "$series" "$@" >"$dir/wanted.config"
	kernel_make "$dir" KCONFIG_ALLCONFIG="$dir/wanted.config" allnoconfig
	# Kconfig silently drops an option whose dependencies are not met.
	if dropped=$(grep -vxFf "$dir/build/.config" "$dir/wanted.config"); then
		die "Linux $series did not accept: ${dropped//$'\n'/ }"
	fi
}

# kernel_make DIR ARGUMENT...: with the output directly under the source, Kbuild uses relative
# paths. So ccache recognises them in another DIR, and an edited patch rebuilds quickly.
kernel_make() {
	local dir=$1 cc=gcc
	shift
	if command -v ccache >/dev/null; then
		cc='ccache gcc'
	fi
	logged "$dir/build.log" env -i PATH="$PATH" \
		KASAN_SANITIZE="$unless_unrelated" UBSAN_SANITIZE="$unless_unrelated" \
		CCACHE_DIR="$cache/ccache" CCACHE_MAXSIZE=1G CCACHE_DEPEND=1 \
		CCACHE_SLOPPINESS=include_file_ctime,include_file_mtime \
		make -C "$dir" O=build -j"$(nproc)" CC="$cc" "$@"
}
