# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Decides how a boot went. The guest writes one line to its verdict port: "status N" with the
# command's exit status, or "error MESSAGE".

# How the kernel's reports begin, after the time stamp. Lockdep's and KASAN's are among them.
kernel_report='^\[[ 0-9.]+\] (WARNING:|BUG:|kernel BUG|Oops|UBSAN:|Kernel panic|ODEBUG:'
kernel_report+='|general protection fault|int3:|watchdog: BUG|INFO: task .* blocked'
kernel_report+='|rcu: INFO: .* stall|kmemleak: [0-9]+ new suspected)'

# fail_boot RUN_DIR STATUS MESSAGE: shows the console, from the first report if there is one.
fail_boot() {
	if grep -qaE "$kernel_report" "$1/console"; then
		grep -aE -m 1 -B 5 -A 150 "$kernel_report" "$1/console"
	else
		tail -n 40 "$1/console"
	fi | tr -d '\r' >&2
	cat "$1/qemu.log" >&2
	say "$3"
	exit "$2"
}

# exit_with_verdict RUN_DIR QEMU_STATUS TIMEOUT
exit_with_verdict() {
	local report kind='' detail=''
	touch "$1/console"
	read -r kind detail <"$1/verdict" || kind=

	if report=$(grep -aE -m 1 "$kernel_report" "$1/console"); then
		report=${report%$'\r'}
		[[ $report != *int3:* ]] || report+=" (under emulation, see tests/vm/qemu-int3.patch)"
		fail_boot "$1" 125 "the guest's kernel reported: ${report#*] }"
	fi
	case $2:$kind in
	0:status) exit "$detail" ;;
	0:error) fail_boot "$1" 125 "$detail" ;;
	0:*) fail_boot "$1" 125 "the guest stopped without a verdict" ;;
	124:*) fail_boot "$1" 124 "the guest timed out after $3; --timeout gives it longer" ;;
	*) fail_boot "$1" 125 "QEMU failed with status $2" ;;
	esac
}
