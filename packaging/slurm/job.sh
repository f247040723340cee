# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # the prolog and the epilog use these
# What the prolog and the epilog share. Slurm drains a node where either of them fails, so they
# never do: they complain to the system's log, and the job runs without its weight.

PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
ctl=${HETSCHED_CTL:-$here/../../../bin/hetsched-ctl}
node=${SLURMD_NODENAME:-}

# Where Slurm makes no v2 cgroup for a job, the prolog makes this one, and join.c fills it.
unified=/sys/fs/cgroup/unified
own_cgroup=/slurm-jobs/job_${SLURM_JOB_ID:-}

# hetsched.service applies the files in this folder when it starts, so weights outlive a restart.
record=${HETSCHED_RUNTIME_DIR:-/run/hetsched}/slurm-$node-${SLURM_JOB_ID:-}.conf

# `hetsched-ctl doctor` shows this file. The prolog names it in $complaint, and the epilog removes it.
failure=${record%.conf}.failed complaint=

give_up() {
	local message="job ${SLURM_JOB_ID:-?}: $*"
	echo "hetsched: $message" >&2
	[ -z "$complaint" ] || echo "$message" >"$complaint"
	[ -n "${HETSCHED_NO_SYSLOG:-}" ] || logger -t hetsched-slurm -p daemon.warning -- "$message"
	exit 0
}

[[ ${SLURM_JOB_ID:-} =~ ^[0-9]+$ && -n $node ]] ||
	give_up "SLURM_JOB_ID or SLURMD_NODENAME is missing; only slurmd should run $0"

# apply FILE
apply() {
	local said
	said=$(timeout 20 "$ctl" apply "$1" 2>&1) || give_up "${said:-the host did not answer}"
}
