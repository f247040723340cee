# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# The initramfs of one boot: busybox, the scripts in guest/, and the job that they carry out.

# Prints its arguments as words for a POSIX shell.
quote() {
	local word
	for word; do
		printf " '%s'" "${word//\'/\'\\\'\'}"
	done
}

# stage_initramfs STAGE KERNEL_DIR: everything but the job. STAGE/vm is /run/vm in the guest.
stage_initramfs() {
	mkdir -p "$1"/{dev,modules,root,vm}
	cp "$vm_dir/guest/init" "$1"
	cp "$vm_dir"/guest/{main,checks} "$(command -v busybox)" "$1/vm"
	if [ -d "$2/modules" ]; then
		cp "$2"/modules/* "$1/modules"
	fi
}

# job_function NAME WORD...: prints a function of the job that calls its arguments with the
# WORDs appended. That is how a list reaches a shell with no arrays.
job_function() {
	printf '%s() { "$@"' "$1"
	quote "${@:2}"
	printf '; }\n'
}

# pack_initramfs STAGE FILE
pack_initramfs() {
	(cd "$1" && find . | cpio --quiet -o -H newc -R 0:0) >"$2"
}
