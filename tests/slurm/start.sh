# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # tests/slurm/cluster sets $bin and $work
# Starts munged, slurmctld, and a slurmd and a host for each of two nodes, from the shipped files.
# All of them end with the namespace's first process.

shipped=$work/share/hetsched/slurm
export SLURM_CONF=$work/slurm.conf PATH=$bin:$PATH:/usr/sbin:/sbin

# on NODE ARGUMENT...: hetsched-ctl, for that node's host.
on() {
	HETSCHED_HOST=$work/$1.sock hetsched-ctl "${@:2}"
}

furnish_namespaces() {
	ip link set lo up
	# With no address but loopback's, getaddrinfo() would refuse Slurm even that one.
	ip address add 127.0.0.2/8 dev lo
	hostname localhost
	mount -t tmpfs -o mode=755 tmpfs /run
	mount -t tmpfs tmpfs /sys/fs/cgroup
	mkdir /run/munge /run/lock
}

# slurmd refuses cgroup v2 on a machine that has any v1 hierarchy, so the machine decides which of
# the two ways into a job's cgroup is tested.
set_up_cgroups() {
	if grep -qv '^0::' /proc/self/cgroup; then
		echo '# this machine has cgroup v1, so jobs join their cgroups through the plugin'
		mkdir /sys/fs/cgroup/unified
		mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
		echo CgroupPlugin=cgroup/v1 >"$work/cgroup.conf"
		sed -i 's|proctrack/cgroup|proctrack/linuxproc|' "$work/hetsched-slurm.conf"
	else
		echo "# this machine has only cgroup v2, so jobs are in Slurm's own cgroups"
		mount -t cgroup2 cgroup2 /sys/fs/cgroup
		mkdir -p /sys/fs/cgroup/system.slice/daemons
		echo 1 >/sys/fs/cgroup/system.slice/daemons/cgroup.procs
		printf '%s\n' CgroupPlugin=cgroup/v2 IgnoreSystemd=yes >"$work/cgroup.conf"
	fi
}

write_configuration() {
	local command hook
	mkdir -p "${shipped%/*}"
	cp -r packaging/slurm "$shipped"
	ln -s "$bin" "$work/bin"

	# Both nodes are on one machine, so the hooks must be told which host is theirs. First in their
	# PATH are stand-ins for Slurm's commands, which record that they were called.
	mkdir "$work/recorders"
	for command in sacct sacctmgr scontrol sinfo slurmd squeue srun sstat; do
		printf '#!/bin/sh\necho %s "$@" >>%s\nexec %s "$@"\n' "$command" "$work/calls" \
			"$(command -v "$command" || echo false)" >"$work/recorders/$command"
		chmod +x "$work/recorders/$command"
	done
	touch "$work/calls"
	for hook in prolog step epilog; do
		cat >"$work/$hook" <<-END
			#!/bin/sh
			export PATH=$work/recorders HETSCHED_HOST=$work/\$SLURMD_NODENAME.sock HETSCHED_NO_SYSLOG=1
			HETSCHED_SLURM_PATIENCE=40 exec $shipped/$hook 2>>$work/hooks.log
		END
		chmod +x "$work/$hook"
	done
	cat >"$work/task-prolog" <<-END
		#!/bin/sh
		echo export HETSCHED_HOST=$work/\$SLURMD_NODENAME.sock
		echo export POCL_CACHE_DIR=${POCL_CACHE_DIR:-$work/pocl}
	END
	chmod +x "$work/task-prolog"

	sed "s|@PREFIX@/share/hetsched/slurm|$work|" "$shipped/slurm.conf" >"$work/hetsched-slurm.conf"
	# Slurm has no plugstack.conf until the first prolog.
	sed -i "s|@PREFIX@/share/hetsched/slurm|$work|; s|@PREFIX@|$bin/..|" "$shipped/plugstack.conf"
	# slurmd numbers n2's cards by the order of their types in slurm.conf.
	sed 's|/dev/nvidia0|/dev/full|; s|^Name|NodeName=n1 &|' "$shipped/gres.conf" - >"$work/gres.conf" <<-END
		NodeName=n2 Name=gpu Type=large File=/dev/zero
		NodeName=n2 Name=gpu Type=small File=/dev/full
		NodeName=n2 Name=shard Count=8 File=/dev/zero
		NodeName=n2 Name=shard Count=4 File=/dev/full
	END
	cat >"$SLURM_CONF" <<-END
		Include $work/hetsched-slurm.conf
		ClusterName=test
		SlurmctldHost=localhost(127.0.0.1)
		SlurmUser=root
		StateSaveLocation=$work/state
		SlurmdSpoolDir=$work/spool-%n
		SlurmctldPidFile=/run/slurmctld.pid
		SlurmdPidFile=/run/slurmd-%n.pid
		SlurmdLogFile=$work/steps-%n.log
		TaskProlog=$work/task-prolog
		MailProg=/bin/true
		SelectTypeParameters=CR_Core
		MessageTimeout=60
		SlurmdParameters=config_overrides
		SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
		NodeName=DEFAULT CPUs=4 Gres=gpu:1,shard:4
		NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821
		NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 Gres=gpu:small:1,gpu:large:1,shard:12
		PartitionName=all Nodes=n[1-2] Default=YES
	END
	printf '%s\n' 'unit cpu --kind cpu --slots 1' 'unit card --kind opencl --memory 64M' \
		>"$work/hetsched.conf"
}

# Enables a scratch root, and shows its folder for the loader in this mount namespace alone.
enable_nodes() {
	local folder=/var/lib/hetsched-loader
	mkdir -p "$work/root/etc"
	hetsched-ctl enable --root "$work/root" >"$work/enable.log" 2>&1
	mount -t tmpfs tmpfs /var/lib
	mkdir $folder
	mount --bind "$work/root$folder" $folder
}

# start_host NODE: sets $host to its pid.
start_host() {
	HETSCHED_HOST=$work/$1.sock hetsched-ctl serve --config "$work/hetsched.conf" \
		2>>"$work/serve-$1.log" &
	# shellcheck disable=SC2034
	host=$!
	eventually on "$1" unit set card --slots 1
}

start_cluster() {
	local node
	furnish_namespaces
	write_configuration
	set_up_cgroups
	enable_nodes
	mungekey --create --keyfile /run/munge/key
	munged --foreground --force --key-file /run/munge/key --seed-file /run/munge/seed \
		>"$work/munged.log" 2>&1 &
	eventually munge --no-input
	slurmctld -D >"$work/slurmctld.log" 2>&1 &
	eventually scontrol show partition
	for node in n1 n2; do
		start_host "$node"
		slurmd -D -N "$node" >"$work/slurmd-$node.log" 2>&1 &
	done
}
