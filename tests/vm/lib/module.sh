# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# hetsched.ko for a guest's kernel.

# copy_module NAME KDIR FILE: brings the module up to date and copies it to FILE, so that
# another run may rebuild it while this one boots.
copy_module() {
	locked "$checkout/build/module/$1.lock" build_module "$checkout/build/module/$1" "$2" "$3"
}

build_module() {
	local out=$1 kdir=$2 copy=$3
	: >"$out.log"
	logged "$out.log" env -C "$checkout" -u MAKEFLAGS -u MAKELEVEL KCFLAGS=-Werror \
		scripts/build-module "$kdir" "$out"
	cp "$out/hetsched.ko" "$copy"
}
