# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# DIR/build, the KDIR of a stock kernel: Debian's headers, or their equal made from its source.

# The options that may differ between an image and generated headers: the tools, signing, and what
# needs Rust. Any other could change a structure, which nothing would notice at load time.
harmless_options='AS_VERSION|LD_VERSION|CC_VERSION_TEXT|CC_CAN_LINK'
harmless_options+='|BUILD_SALT|MODULE_SIG_\w+|SYSTEM_TRUSTED_KEYS'
harmless_options+='|(\w+_)?(RUSTC?|BINDGEN)(_\w+)?|AMCC_QT2025_PHY|DRM_PANIC_SCREEN_QR_\w+|NOVA_CORE'

# adapt_headers DIR ABI
adapt_headers() {
	local dir=$1
	ln -s "root/usr/src/linux-headers-$2" "$dir/build"
	sed -i "s|\([ =]\)/usr/src/|\1$dir/root/usr/src/|" "$dir/build/Makefile"
	toolchain_variables "$dir" >>"$dir/build/.kernelvariables"
	# With this file there, Kbuild would need pahole to give each module BTF.
	rm -f "$dir/build/vmlinux"
}

# fetch_kernel_source DIR RELEASE ABI: under with_archive. Fetches what the image was built from.
fetch_kernel_source() {
	local dir=$1 release=$2 state=$cache/apt/$2 version
	version=$(package_field "$release" "linux-image-$3" Built-Using | sed -n 's/^linux (= \(.*\))$/\1/p')
	[ -n "$version" ] || die "Debian $release has neither the headers nor the source of Linux $3"
	mkdir "$dir/source"
	(cd "$dir/source" && logged "$state/log" archive_apt "$release" apt-get source \
		--download-only --only-source "linux=$version")
}

# generate_headers DIR ABI
generate_headers() {
	local dir=$1 tree=$1/build config changed
	need_packages "${build_packages[@]}" dpkg-dev libssl-dev python3 zlib1g-dev
	say "Debian no longer has the headers of $2, so they are generated (log: $dir/build.log)"
	# Apt has checked the files against the signed lists.
	logged "$dir/build.log" dpkg-source --no-check --no-copy -x "$dir"/source/*.dsc "$tree"
	rm -r "$dir/source"
	{
		toolchain_variables "$dir"
		echo "override KERNELRELEASE = $2"
		# Only a whole build writes Module.symvers, so symbols are checked when the module is loaded.
		echo "export KBUILD_MODPOST_WARN = 1"
	} >"$tree/.kernelvariables"
	config=$(kernel_file "$dir" config)
	cp "$config" "$tree/.config"
	logged "$dir/build.log" env -i PATH="$PATH" make -C "$tree" olddefconfig
	changed=$("$tree/scripts/diffconfig" "$config" "$tree/.config" | sed -E "/^.($harmless_options) /d")
	[ -z "$changed" ] || die "the headers of $2 would not match its image: ${changed//$'\n'/,}"
	logged "$dir/build.log" env -i PATH="$PATH" make -C "$tree" -j"$(nproc)" modules_prepare
	rm -r "$tree"/{Documentation,drivers,fs,net,sound}
}
