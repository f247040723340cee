# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # common.sh sets the paths
# QEMU's command line, which is collected in the array "qemu".

kernel_arguments='console=ttyS0 loglevel=5 panic=-1 oops=panic sysctl.kernel.panic_on_rcu_stall=1'
# Emulation on a busy machine upsets the kernel's checks of its timers, so those are off.
kernel_arguments+=' no_timer_check tsc=reliable'
# While one CPU sizes the PCI devices' windows, QEMU 7.2 can lose another's write to its APIC, or
# crash. guest/main starts the other CPUs.
kernel_arguments+=' maxcpus=1'

# qemu_machine kvm|tcg|count CPUS MEMORY KERNEL_DIR CONSOLE_FILE [KERNEL_ARGUMENTS]
# The default machine computes its interrupt routes in an ACPI loop, which takes minutes under KASAN.
qemu_machine() {
	qemu=(qemu-system-x86_64 -nodefaults -no-user-config -no-reboot -display none
		-machine 'q35,sata=off,smbus=off' -smp "$2" -m "$3"
		-kernel "$4/vmlinuz" -append "$kernel_arguments ${6:-}"
		-chardev "file,id=console,path=${5//,/,,}" -serial chardev:console
		-device virtio-rng-pci -device virtio-serial-pci)
	case $1 in
	kvm) qemu+=(-accel kvm -cpu host) ;;
	tcg) qemu+=(-accel 'tcg,thread=multi' -cpu 'max,la57=off') ;;
	count) qemu+=(-accel tcg -icount 'shift=0,sleep=off' -cpu 'max,la57=off') ;;
	esac
}

# qemu_port virtserialport|virtconsole NAME FILE: what the guest writes to NAME goes to FILE.
# With a pipe instead, whatever a slow reader had not taken would be lost at power-off.
qemu_port() {
	: >"$3"
	qemu+=(-chardev "file,id=$2,path=${3//,/,,}" -device "$1,chardev=$2,name=$2")
}

# qemu_export TAG DIR on|off: the last argument says whether DIR is read-only.
qemu_export() {
	qemu+=(-fsdev "local,id=$1,path=${2//,/,,},security_model=none,multidevs=remap,readonly=$3"
		-device "virtio-9p-pci,fsdev=$1,mount_tag=$1")
}

# choose_accel KERNEL_DIR: prints kvm or tcg. /dev/kvm can exist and yet hang a guest, so it is
# trusted only once a kernel has booted on it.
choose_accel() {
	local dir
	case ${HETSCHED_VM_ACCEL:-} in
	kvm | tcg | count) echo "$HETSCHED_VM_ACCEL" && return ;;
	?*) die_usage "HETSCHED_VM_ACCEL must be kvm, tcg or count, not '$HETSCHED_VM_ACCEL'" ;;
	esac
	if [ ! -r /dev/kvm ] || [ ! -w /dev/kvm ]; then
		echo tcg
		return
	fi
	dir=$cache/accel/$({ uname -a && qemu-system-x86_64 --version; } | digest)
	cached "$dir" probe_kvm "$1" "$dir"
	cat "$dir/answer"
}

# With no root file system, a kernel that works gets as far as saying so.
probe_kvm() {
	local qemu answer=tcg
	qemu_machine kvm 2 512M "$1" "$2/console"
	timeout --foreground -k 2 10 "${qemu[@]}" >"$2/qemu.log" 2>&1 </dev/null || true
	if grep -qsE 'Unable to mount root fs|No working init found' "$2/console"; then
		answer=kvm
	else
		say "KVM does not boot a guest here, so guests are emulated"
	fi
	echo "$answer" >"$2/answer"
}
