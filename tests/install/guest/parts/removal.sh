# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# `disable`, and removing the packages, restore every file.
: "${build:?}"

files_are() { diff "$1" <(changed_files); }
has_no_layer() { fails says hetsched "$@" env; }
purge() { inside dpkg --purge hetsched libhetsched-dev libhetsched1; }

check_nothing_is_left() {
	check "CUDA and OpenCL work" says 'OpenCL works' login alice /opt/jobs/job both
	check "the loader finds only the driver" fails says 'libcuda.*hetsched' inside ldconfig -p
	check "a login gets no layer" has_no_layer login alice
	check "nor does a service" has_no_layer inside systemd-run --quiet --pipe
}

check "the packages purge, whatever they have been through" purge
check "and every file is as it was" files_are /run/pristine

need "they install again, with the headers" \
	install_packages "$build"/deb/{libhetsched1,libhetsched-dev,hetsched}_*.deb
eventually inside grep -r hetsched.org/gate /run/cdi
changed_files | grep -v var/lib/hetsched/ >/run/installed
check "until enable, CUDA is not scheduled" fails cuda_is_scheduled
need "enable" inside hetsched-ctl enable
check "now it is" cuda_is_scheduled
check "disable" inside hetsched-ctl disable
check "restores every file" diff /run/installed <(changed_files | grep -v var/lib/hetsched/)
check_nothing_is_left

need "enable again" inside hetsched-ctl enable
check "the tools are removed while it is on" inside dpkg --remove hetsched
check_nothing_is_left
check "no process stays" fails inside pgrep hetsched
check "the rest purges" purge
check "and every file is as it was" files_are /run/pristine
