# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# After `enable`, programs are scheduled however they are started.

by_ssh() { login alice "$@"; }
by_sudo() { inside sudo -u alice "$@"; }
by_a_service() { inside systemd-run --quiet --pipe --uid alice "$@"; }
by_a_user_service() { login alice systemd-run --user --quiet --pipe "$@"; }
# As Jupyter starts a kernel.
by_a_detached_child_of_a_service() { by_a_service setsid --fork --wait "$@"; }

# At the next full minute.
by_cron() {
	local home=${root:?}/home/alice
	rm -rf "$home"/cron.*
	echo "* * * * * alice mkdir cron.begun && { $* >cron.output 2>&1; : >cron.ended; }" >"$root/etc/cron.d/job"
	eventually test -e "$home/cron.begun"
	rm "$root/etc/cron.d/job"
	eventually test -e "$home/cron.ended" && cat "$home/cron.output"
}

# Two saturating jobs take turns, so that one is waiting at most times. One job's tasks never wait.
nobody_waits() {
	local _
	for _ in {1..10}; do
		status_is '[gpu.tasks[].state] | all(. == "running")' || return
	done
}

need "hetsched is installed and enabled" be_enabled
for route in by_ssh by_sudo by_cron by_a_service by_a_user_service by_a_detached_child_of_a_service; do
	check "CUDA and OpenCL are scheduled ${route//_/ }" both_are_scheduled "$route"
done
check "a program that only loads the driver is told nothing" \
	same '' by_ssh '/opt/jobs/opener load libcuda.so.1 load libnvidia-ml.so.1 2>&1'
check "doctor is content with every route" inside hetsched-ctl doctor

start_job alice ranks
need "ranks that call setsid are tasks" eventually status_is 'gpu.tasks | length == 2'
check "and one job" nobody_waits
start_job alice endless
check "but a program from another login is not part of it" \
	eventually status_is 'gpu.tasks | length == 3 and any(.state == "waiting")'
end_jobs
