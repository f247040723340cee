# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # the hooks use these
# What the hooks share. Slurm drains a node where its prolog or epilog fails, so they never do: they
# complain to the system's log, and the job runs without its rules. The prolog and the epilog
# call no Slurm command, since each would be a request to slurmctld from every node of every job.

PATH=${PATH:+$PATH:}/usr/local/bin:/usr/bin:/bin
ctl=${HETSCHED_CTL:-$here/../../../bin/hetsched-ctl}
node=${SLURMD_NODENAME:-}

# Where Slurm makes no v2 cgroup for a job, the prolog makes this one, and spank.c fills it.
unified=/sys/fs/cgroup/unified
own_cgroup=/slurm-jobs/job_${SLURM_JOB_ID:-}

# hetsched.service applies the files in this folder when it starts, so rules outlive a restart.
record=${HETSCHED_RUNTIME_DIR:-/run/hetsched}/slurm-$node-${SLURM_JOB_ID:-}.conf

# What is known of the job, as these variables: the paths that its cgroup can have, slurm.conf's
# path, Slurm's numbers for all its cards here and for those that $shards are on, its shards or
# "whole", where that is from ("job", "steps", or "sum" if slurmctld was asked in vain), its steps as
# PID:SHARDS, and whether the host has its rules.
state=${record%.conf}.job
cgroups=() config='' job_cards='' cards='' shards='' source=steps steps='' applied=''

# This file says that the host has lately not answered in time.
stuck=${record%/*}/slurm-$node.stuck
patience=${HETSCHED_SLURM_PATIENCE:-10}

# `hetsched-ctl doctor` shows this file once a hook has named it in $complaint.
failure=${record%.conf}.failed complaint=

# log LEVEL MESSAGE
log() {
	[ -n "${HETSCHED_NO_SYSLOG:-}" ] || timeout 1 logger -t hetsched-slurm -p "daemon.$1" -- "$2" || true
}

give_up() {
	local message="job ${SLURM_JOB_ID:-?}: $*"
	echo "hetsched: $message" >&2
	[ -z "$complaint" ] || echo "$message" >"$complaint"
	log warning "$message"
	exit 0
}

[[ ${SLURM_JOB_ID:-} =~ ^[0-9]+$ && -n $node ]] ||
	give_up "SLURM_JOB_ID or SLURMD_NODENAME is missing; only slurmd should run $0"

# call ARGUMENT...: hetsched-ctl. A host that hangs costs one hook its patience, and others a second.
call() {
	local status=0 seconds=$patience
	[[ ! -e $stuck || -z $(find "$stuck" -mmin -10) ]] || seconds=1
	timeout --foreground -s KILL "$seconds" "$ctl" "$@" || status=$?
	if ((status == 0)); then
		[ ! -e "$stuck" ] || rm -f "$stuck"
	elif ((status == 137 && seconds == patience)); then
		touch "$stuck"
	fi
	return "$status"
}

# apply FILE
apply() {
	local said
	said=$(call apply "$1" 2>&1) || give_up "${said:-the host did not answer}"
}

# Steps can start together. The lock lasts until the hook exits.
lock() {
	exec 9<"$state" && flock -w $((2 * patience)) 9
}

# Reads the state, unless the job has ended meanwhile.
lock_state() {
	lock || give_up "another of its hooks is stuck, so it may lack its weight and limits"
	[ "$state" -ef /dev/fd/9 ] || exit 0
	# shellcheck source=/dev/null
	. "$state"
}

# Later lines override earlier ones, so a write that fails loses nothing.
save_state() {
	printf '%s=%q\n' config "$config" job_cards "$job_cards" cards "$cards" shards "$shards" \
		source "$source" steps "$steps" applied "$applied" >>"$state"
}

# write_record RULES: gives each line of `hetsched-ctl slurm-rules` to each of the job's cgroups.
write_record() {
	local cgroup command rest
	for cgroup in "${cgroups[@]}"; do
		while read -r command rest; do
			[[ $command = '#' ]] && echo "# $rest" || echo "$command --cgroup $cgroup $rest"
		done <<<"$1"
	done >"$record.new" && mv "$record.new" "$record" && return
	give_up "cannot write $record; slurmd must run as root"
}

# Sets the rules for $shards. If that fails, the next step or the service tries again.
set_rules() {
	local said rules status=0
	umask 022
	complaint=$failure applied=''
	save_state
	said=$(call slurm-rules --config "$config" --node "$node" \
		--shards "$shards" ${cards:+--cards "$cards"} 2>&1) || status=$?
	rules=$(grep -E '^(weight|limit) ' <<<"$said") && write_record "$rules"
	[ "$status" = 0 ] ||
		give_up "it lacks its weight or limits: $(grep -vE '^(weight|limit) ' <<<"${said:-the host did not answer}")"
	complaint='' apply "$record"
	applied=yes
	save_state
	! grep -qs 'it lacks its weight or limits' "$failure" || rm -f "$failure"
}
