# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the parts share. Each part can run alone, and leaves `serve` as the host if it leaves any.
: "${build:?}" "${root:?}"
config=/etc/hetsched/hetsched.conf

install_packages() { inside dpkg --install "$@"; }
install_tools() { install_packages "$build"/deb/{libhetsched1,hetsched}_*.deb; }
append() { echo "$1" >>"$root$config"; }
main_pid() { inside systemctl show -P MainPID "$1"; }

be_enabled() {
	[ -e "$root/usr/bin/hetsched-ctl" ] || { install_tools && inside hetsched-ctl enable; }
}

# status_is FILTER: jq's filter is true of the status. In it, `gpu` is the unit gpu0.
status_is() {
	local status
	status=$(inside hetsched-ctl status --json) &&
		jq -e "def gpu: .units[] | select(.name == \"gpu0\"); $1" <<<"$status" && return
	echo "$1 is not true of $status"
	return 1
}

# Prints a line for each unit, with the grants that alice has had of it.
grants() { inside hetsched-ctl metrics | sed -n '/^hetsched_user_grants_total.*user="alice"/p'; }

# scheduled UNITS COMMAND...: the command runs a job that works, and gets a grant of each unit.
scheduled() {
	local before new unit
	before=$(grants) && says works "${@:2}" && new=$(grants | grep -vxF -- "$before") || return
	for unit in $1; do
		says "unit=\"$unit\"" echo "$new" || return
	done
}

as_alice() { inside setpriv --reuid alice --regid alice --init-groups --reset-env "$@"; }
cuda_works() { says works as_alice /opt/jobs/job cuda; }
cuda_is_scheduled() { scheduled gpu0 as_alice /opt/jobs/job cuda; }
both_are_scheduled() { scheduled 'gpu0 opencl0' "$@" /opt/jobs/job both; }

# It would take years, and leaves the CPU to the checks.
start_library_job() {
	inside systemd-run --quiet --unit job --nice 19 -p CPUWeight=1 \
		hetsched-md5 00000000000000000000000000000000 --length 12 --on cpu
}

# start_job USER KIND: from ssh. Its output is in the user's home, in the file steps.
start_job() { login "$1" "/opt/jobs/job $2 >>steps 2>errors &"; }
steps() { wc -l <"$root/home/$1/steps"; }
has_made() { (($(steps "$1") >= $2)); }
advances() { eventually has_made "$1" $(($(steps "$1") + 5)); }

end_jobs() {
	local pids
	mapfile -t pids < <(inside pgrep -x cuda-tenant)
	inside kill -KILL "${pids[@]}"
	eventually fails inside pgrep -x cuda-tenant
}

recorded() {
	inside hetsched-ctl usage --by user --json | jq --arg user "$1" '[.[] | select(.user == $user).device_seconds] | add // 0'
}

# recorded_over USER SECONDS
recorded_over() {
	local now
	now=$(recorded "$1") && echo "$now s, after $2 s" && jq -ne "$now > $2"
}

# keeps_usage COMMAND...: what a job used just before the command is in the records after it.
keeps_usage() {
	local before
	inside systemctl restart hetsched && before=$(recorded alice) && cuda_is_scheduled && "$@" &&
		recorded_over alice "$before"
}

# Bob names the driver by its path, which no default can prevent.
start_outsider() {
	inside systemd-run --unit outsider --uid bob -E LD_LIBRARY_PATH="${libraries:?}" \
		-p StandardOutput=null /opt/jobs/job endless
}

sees_an_outsider() {
	start_outsider && eventually status_is "gpu.outsiders // [] |
		any(.pid == $(main_pid outsider) and .user == \"bob\" and .runtime_ns > 0)"
}
