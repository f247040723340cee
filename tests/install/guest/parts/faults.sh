# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# No upgrade of the driver, missing host or half-removed installation takes CUDA or OpenCL away.

both_work() { says 'OpenCL works' login alice /opt/jobs/job both; }

# works_without PATH
works_without() {
	local status=0
	mv "${root:?}$1" "$root/var/tmp/taken" || return
	"${@:2}" || status=$?
	mv "$root/var/tmp/taken" "$root$1" && return $status
}

need "hetsched is installed and enabled" be_enabled

put_driver "${libraries:?}" 590.2
check "CUDA works when the driver has been upgraded" cuda_works
inside ldconfig
check "and is scheduled once ldconfig has run" cuda_is_scheduled
put_driver /opt/nvidia 595.3
inside ldconfig
check "CUDA works when the driver has moved to another folder" cuda_works
check "and is scheduled" eventually cuda_is_scheduled

inside systemctl stop hetsched
check "CUDA and OpenCL work with the host stopped" both_work
put_driver "$libraries" 580.1
inside ldconfig
check "and CUDA does when the driver changes meanwhile" cuda_works
inside systemctl start hetsched
check "it is scheduled again with the host back" eventually cuda_is_scheduled

host=$(main_pid hetsched)
inside kill -STOP "$host"
check "CUDA and OpenCL work with a host that hangs" both_work
inside kill -CONT "$host"

check "they work without hetsched's private folder" works_without /usr/lib/hetsched both_work
for file in "$root"/usr/lib/hetsched/libhetsched-*.so "$root/usr/bin/hetsched-ctl"; do
	check "and without ${file##*/}" works_without "${file#"$root"}" both_work
done
check "with the files back, CUDA is scheduled" eventually cuda_is_scheduled
