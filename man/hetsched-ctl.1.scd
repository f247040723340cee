hetsched-ctl(1)

; SPDX-License-Identifier: MIT

# NAME

hetsched-ctl - show and control how accelerators are shared

# SYNOPSIS

*hetsched-ctl* [_COMMAND_ [_ARGUMENT_...]]

*hetsched-ctl* *--version*

# DESCRIPTION

hetsched gives each accelerator a run queue with weighted virtual runtime. A _unit_ is a device that
can be scheduled. It has one or more _slots_, each with room for one task. A task waits for a
_grant_, the right to a slot, and hands it over at checkpoints. The _host_ keeps the queues:
it is the kernel module, or *hetsched-ctl serve*.

Anyone may run tasks and look. Changing units and rules takes root, or the user who started
*serve*. Shares nest on each unit: among cgroups, then Unix groups with weights, then users, then a
user's tasks by nice level. Scheduling is cooperative: a program that opens a device by itself is not stopped, unless it
is started through *run*.

Times need a suffix: *ns*, *us*, *ms*, *s*, *m* or *h*. So do sizes: *B*, *K*, *M*, *G* or *T*, in
powers of 1024. Percentages need *%*. All may have a fraction, as in *1.5s*.

# COMMANDS

With no command, it shows the status.

@HELP@

# RUN

A program that is not found gives status 127, and one that cannot be started 126. *--name* takes at
most 31 bytes, and *--nice* below zero needs root.

*--on auto* chooses the card where the program's expected share, times the card's multiprocessors
and clock, is greatest. The share follows from recent use, weights, priorities and limits. Programs
that are still starting count, for up to a minute, so those started together spread out. A card that
is draining, or has under 10% of its memory free, is a last resort. CUDA cards go before other GPUs,
and those before other devices. Only cards and MIG partitions that are already visible are
considered, as under Slurm. An unknown or invisible _UNIT_ gives status 2. With no host, or if
*auto* finds no unit, *run* warns and the program chooses.

*--stats* prints to standard error, summed over devices and over your child processes. Time held is
sampled, so it can miss a few short kernels, and up to the last 20 ms of a process. *run* then stays
as the parent, passes signals on, and ends as the program did. SIGSTOP to *run* alone misses the
program, and a signal that another process sends to the whole group can arrive twice.

# RULES

*weight*, *priority* and *limit* each set a _rule_ for one _party_: a user, a Unix group or a cgroup.
With no arguments, they list their rules. A rule takes effect while tasks run, and lasts until the
host stops; *hetsched.conf*(5) keeps it. One with *--unit* overrides the party's rule for all units,
and each is forgotten by itself.

A percentage is of all the time of all a unit's slots, for the party's tasks together. It needs its
sign, as in *30%* or *12.5%*, and runs from 0.0001% to 100%. A task obeys the limits of all its
parties. A member of several Unix groups with weights counts in the heaviest, and of equal ones in
that with the lowest gid.

A cgroup's _PATH_ may be a pattern, as in *'/system.slice/docker-\*.scope'*. Within a component, *\**
matches any bytes and *?* one; brackets and backslashes are ordinary. Each cgroup that matches has
the rule for itself, as if it had been named. For each setting, a rule on the cgroup's own path comes
first; then the pattern with the most literal bytes, the most *?*, or the first in byte order. A host
holds 64 patterns, and a cgroup whose path is over 255 bytes matches none. Whoever can make cgroups
that match gets the rule once for each, so put a bound for them all on the cgroup above.

In these cases the rule is set, with a warning that *status* and *doctor* repeat:

- Its unit or its cgroup does not exist yet. For a pattern, that is the cgroup above the wildcards.
- It is a weight for a user or a group that is alone in each of its cgroups. That is so in Slurm's
  jobs, and in systemd's user slices on a patched kernel. Give the weight to the cgroup.
- It is a weight for a group whose members count in another group.
- The priorities on a unit add up to more than 100%. A pattern's counts for each cgroup that is there.
- A party's priority is above its limit.
- A party already has more memory than its limit. It keeps that, and its allocations fail.

# OUTSIDERS

An _outsider_ is a process that computes on a unit, and has no task. It is found within about 2 s,
and charged to its user, also for that time. One that ends sooner may be missed, and a scheduled job
whose work it delayed is then charged for the delay. One that has loaded a library of hetsched's
gets 2 s of use in which to join. It gets 10 s, which are not charged, if it _may rejoin_: it has
had a task, or is older than the watcher, the unit or *on*. A process whose tasks stay idle while
the driver measures 5 s of its device time is an outsider too, until they ask for a card again.
*unit set* _NAME_ *--outsiders* chooses what else happens:

*report*
	Nothing. This is the default.

*throttle*
	It is stopped for a part of every 0.1 to 1.6 s, while its user is ahead of another who wants
	the unit, or beyond a time limit. Shares settle within about ten seconds. The kernel continues
	it even if the watcher is killed. A process that its user has stopped stays so, and one under a
	debugger or any other tracer is left alone. As after Ctrl-Z, the few system calls that
	*signal*(7) lists, such as *epoll_wait*(2), fail with EINTR.

*kill*
	It gets SIGKILL once three samples have shown it using the unit, or after 10 s of use if it has
	a library of hetsched's, and the watcher logs that. Two kinds are throttled instead: a client
	of NVIDIA's Multi-Process Service (MPS), since killing one can hang the others; and a process
	that has a task or may rejoin.

A shell takes a job that gets SIGSTOP for one that its user has suspended, and *su* and *sudo* stop
with their child. Linux also sends SIGHUP to a process group that is orphaned while a member is
stopped. So a process that has a terminal, such a parent, or a process group other than its session
leader's is stopped with *ptrace*(2), which its parent does not see; so is one that has been sent
SIGCONT during a stop. A debugger can attach to it only between two stops. Where tracing is
forbidden, it gets SIGSTOP too.

NVIDIA's cards are sampled through NVML. While no process computes, NVML is closed, so that the
driver can be unloaded and a card reset. An MPS server's time is divided among those of its clients
that use CPU time, and so is a whole card's if NVML has no figure for each process. That estimate
assumes that a stopped process uses nothing, so one with long queues keeps more than its share.
A MIG instance has no figures at all: its outsiders are charged only memory, *throttle* does not
slow them, and *kill* goes by their CPU time.

Other cards need a *pci:* identity, and are sampled through DRM's entries in _/proc/PID/fdinfo_. A
process counts there if it has loaded a driver for OpenCL, HIP or Level Zero; one that uses Vulkan
alone does not. ROCm's queues show no time, and are treated as MIG instances are.

A process that only draws is no outsider, nor are MPS's daemons, nor a helper of hetsched's that has
used less than 1 s of device time. A display server that computes is charged, but never stopped or
killed. A watcher that is not root can stop and kill only its own user's processes.

A determined user can still escape: by loading code into an installed display server or MPS daemon,
or with a task that takes a grant every few seconds beside launches that bypass it.

# ENABLE

*enable* schedules every CUDA and OpenCL program as *run* would. It and *disable* need root, unless
*--root* names a folder that is yours. Both list the files that they change, may be repeated, and may
be interrupted. *disable* restores each file, and keeps what others have changed in it since.
Removing the package and *make uninstall* do the same. Programs that are running stay as they are.

For CUDA, the loader's cache gives the shim as _libcuda.so.1_, and as _libcuda.so_ if the driver has
that name. No variable is needed, and nothing is preloaded. A program is not scheduled if it finds a
driver before the cache, as by *LD_LIBRARY_PATH* or its own path, or if it is a 32-bit program;
*run* covers the first case. Apptainer's *--nv* binds both the shim and the driver; the image needs
glibc 2.17. A script that copies only the first _libcuda.so.1_ of *ldconfig -p* must copy
_libcuda.so-hetsched_ beside it, and so must Apptainer inside Apptainer. To link a call that is
newer than CUDA 13.2, name the driver's folder or the toolkit's stubs with *-L*. Folders that were
given to *ldconfig* as arguments stay in the cache.

The shim finds an upgraded or moved driver by itself, and does not load if there is none. If the
shim is deleted, programs get the driver. *enable --refresh* brings the files up to date, and does
nothing on a machine that is not enabled. The package runs it after an upgrade and whenever dpkg
changes a library, and the service within seconds of any *ldconfig*. Until then a first driver is
not scheduled; and after a move to a new folder, Apptainer finds no driver and *dlsym*(3) lacks
functions newer than the shim. After *make install*, run it yourself to get the new shim.

For OpenCL, *OPENCL_LAYERS*, *OCL_ICD_LAYERS* and *OCL_ICD_FILENAMES* get the layer before their
other entries. They are set in _/etc/environment_ and for systemd's system and user managers. Of
the PAM services cron, login, sshd, su and sudo, those that do not read _/etc/environment_ get a rule
that sets only these variables. Users must log in again, and services be restarted. A program that
is started with an empty environment is not scheduled. The rule is optional and last, so it
cannot fail a session. If dpkg later asks about such a file, as Debian's _/etc/pam.d/sudo_, take the
package's version: the next refresh adds the rule again.

A program that was not started by *run* prints nothing if there is no host, scheduling is off, or
its device has no unit. If it is launching, it joins a host after about 0.1 s, or up to 1 s if its
unit is added later, and reports the time that it used meanwhile. One that only lists devices starts
no thread, and asks the host only for a device's memory size. Setuid and setcap programs ignore
hetsched's variables, and are never parked.

Processes are one job, and take their turns together, by the first of these that applies:

- They are in one Slurm job, or there in one Jupyter notebook.
- They are under one *run*.
- One torchrun, Open MPI *mpirun* or Hydra (MPICH, Intel MPI) started them.
- They have the same *MASTER_ADDR*, *MASTER_PORT* and network namespace, and *WORLD_SIZE* is above 1.
- They are a program and its forks, or its workers from Python's multiprocessing or vLLM.

Being one job adds nothing to a user's share.

A process that uses both CUDA and OpenCL is two tasks of one job, where under *run* it is one. It is
never parked, even if it only lists NVIDIA's OpenCL devices.

On an enabled machine, *doctor* launches a kernel from this shell, from an empty environment, with
the variables that PAM gives to ssh, sudo and cron, and as a system and a user service. It marks a
route _untried_ if it cannot take it. It opens no PAM session.

# MEMORY

The device memory of a program under *run* is counted, its context included. *limit --memory* bounds
the sum over a party's processes on each unit, parked memory included; past it, an allocation fails
as the driver's would. A limit runs from 1K to 16T. *--time* and *--memory* each leave the other as
it is, and *--forget* removes both.

*run --memory* bounds the program and its descendants together, on each unit. A *run* inside it can
lower that limit, but not raise it, and the memory of the whole outer run counts against the lower
one. With *--on auto*, a card that has the room goes before one where idle programs must be parked.

To _park_ a CUDA program is to move its device memory to host memory. It comes back at its next
call to the driver. When an allocation would otherwise fail, programs that have been idle for the
unit's *--park-after* are parked; with *never*, only *park* does so. An allocation waits for busy
programs for at most the unit's *--memory-wait*.

*park* and *unpark* are for root and the process's own user. If _PID_ has no device memory, as with
a shell or torchrun, they act on each of its descendants that has. They wait for the outcome, and
repeating one is harmless. They exit 1, saying why, if a process cannot be parked, is stopped or
ends, or if *--wait* passes; in the last case the order stands. A busy program that is parked and
comes straight back counts as a success.

# USAGE

*usage* reports what the watcher has recorded, with the most device time first. By default it
reports everything, by user. Root and the owner of the database see all records, with or without a
watcher, and also in a read-only copy. Other users see their own, and need a running watcher, which
refuses a report that takes over 20 s or would have over 100,000 rows before filtering.

[[ *Column*
:[ *Key in JSON and CSV*
:[ *Meaning*
|  DEVICE
:  device_seconds
:  Device time, outsiders' included
|  OUTSIDE
:  outsider_seconds
:  Outsiders' part of that
|  WAITING
:  wait_seconds
:  Waiting for the device, summed over tasks
|  MEMORY-WAIT
:  memory_wait_seconds
:  Waiting for memory, likewise
|  GIB-HOURS
:  memory_gib_seconds
:  Device memory times how long it was held

Before these come *uid* and *user*, *cgroup*, and *unit*, as *--by* chooses. A user has the name that
the account had at the time, so a uid whose name has changed has a row for each. The cgroups inside a
Slurm job, a container or a virtual machine count as its own cgroup. An empty cgroup, shown as
*(others)*, has the rest of a user who had too many cgroups at once.

In all formats, a byte that is not UTF-8 is spelled out, as in *\\xff*. So are control characters in
CSV, where a name that begins with *=*, *+*, *-*, *@*, a space or an apostrophe also gets an
apostrophe in front, so that a spreadsheet keeps it as text.

*--since* and *--until* take a time ago in *s*, *m*, *h*, *d* or *w*, as in *90m* or *1d12h*; *today*,
*yesterday* or *now*; or a date, as in *2026-03*, *2026-03-01* or *2026-03-01T14:30:00+01:00*. A date
is local unless it has a zone, and stands for its first moment: March is *--since 2026-03 --until
2026-04*.

The host's counters are read every second, or every 2 s after 5 s with no use. On a host that
has seen thousands of jobs, a cgroup that resumes after minutes may be noticed up to 45 s late, and
its use is spread over that time. Records are merged as they age, and never deleted. One that lies across an edge of the period counts in
proportion, so an edge is exact if it is a multiple of the record's length on the watcher's local
clock, as a date always is.

[[ *Age up to*
:[ 2 min
:[ 15 min
:[ 3 h
:[ 25 h
:[ 40 days
:[ any
|  *Length*
:  1 s
:  10 s
:  1 min
:  15 min
:  1 h
:  1 day

Use during which no watcher ran is spread evenly over that time. What a program used while there was
no host is dated when it reports it. Records keep the time that the clock showed, even if it is set
later.

The database is written every 10 s while there is use, before each report, and when the watcher
stops. A crash of the machine loses under a minute, usually 10 s; one of the watcher alone loses
nothing.
While the database cannot be written, the watcher keeps the use of up to 50,000 jobs in memory, and
reports carry a warning. A damaged database is renamed to _usage.db.damaged-N_, and the new one begins
with all that the running host has counted. One of a later release is refused, and left as it is. To
copy the database while it is in use, run *sqlite3 usage.db ".backup FILE"*.

# SLURM

Include _share/hetsched/slurm/slurm.conf_ in Slurm's _slurm.conf_. On a node where *enable* has been
run, jobs need no *run*.

Slurm must also load our plugin, through _plugstack.conf_ in that folder. If it does not yet, the
prolog makes Slurm's _plugstack.conf_ where there is none, or _hetsched-plugin.conf_ in a folder
that it includes. It changes no file: where neither will do, jobs have the weight 1 and no limit,
and *doctor* and the system's log give the line to add. The plugin serves Slurm 22.05 to 26.05;
_spank.c_ says how to build it for a later release.

A job's weight is its shards on the node. On each GPU its memory is limited to its part of its card's
shards, of the unit's *--memory*. A job with whole cards has the weight of all their shards and no
limit, and a job with no card counts as having one shard. The prolog and the epilog call no Slurm
command: the plugin learns a step's shards from slurmstepd, and *slurm-rules* reads each card's from
_slurm.conf_ and _gres.conf_. Run it to see what a job would get. If the host hangs, one hook waits
10 seconds for it, and those of the next 10 minutes one second. There are these limits:

- On a node with neither its batch script nor its interactive step, a job has the shards of its
  largest step so far. If steps that run together have more, or the first has none of the job's
  cards, the plugin asks *scontrol*, once. If that fails, their shards are added up.
- Before a job's first step on a node, its ssh sessions there have the weight 1 and no limit.
- A dynamic node's shards must be in _gres.conf_, or its jobs are weighed by cards and not limited.
- If a job's shards are spread over several cards, its limit on each is the most that one could have.
- If cards differ in their shards and _gres.conf_ leaves MIG instances to *AutoDetect*, a job's card
  is taken to be that with the fewest.

# CONTAINERS

*cdi* prints a file of the Container Device Interface, for the host that *HETSCHED_HOST* names. The
service keeps that file as _/run/cdi/hetsched.json_; for another host, save it in _/etc/cdi_, under a
name that ends in _.json_. Runtimes prefer the service's file. A container that is started with
*--device hetsched.org/gate=all*, and otherwise as before, then has its CUDA and OpenCL programs
scheduled, those of *exec* included. It starts even if the host is down, and joins it later. But a
saved file needs _SOCKET.d_ or the module, whichever it names: without that, the containers that ask
for this device do not start.

No loader variable is set. As the container starts, a hook copies the interceptors to _/.hetsched_,
mounts the shim over each CUDA driver, and adds _hetsched.icd_ to the folders of OpenCL drivers. It
looks for *libcuda* in the container's *LD_LIBRARY_PATH*, its loader's configuration and cache, the
usual folders, NVIDIA's compatibility folder, and at the top of each volume and in its _lib_ and
_lib64_. It runs nothing of the image's, and changes no volume. If it fails or takes 30 seconds, the
container starts all the same. _/.hetsched/report_ says what is scheduled. These run unscheduled:

- Everything, in an image without glibc 2.28 or later, or before Linux 5.6.
- A CUDA driver that lies elsewhere, comes later, or is in a volume with shared propagation.
- CUDA, in an image that has Apptainer, Singularity or NVIDIA's container toolkit, whose own
  containers would get the shim without the driver.
- OpenCL, if *OCL_ICD_VENDORS* names one driver, or only a later command names its folder. Then set
  *OPENCL_LAYERS* to _/.hetsched/libhetsched-opencl.so_.
- A container that was started before the module was loaded, once *serve* has stopped.

A container keeps the interceptors that it started with. Its driver files cannot be replaced while
it runs. A sandbox inside it needs _/usr/lib/.hetsched_ to use them, which comes with _/usr_; if
_/usr/lib_ is a volume or is missing, it needs _/.hetsched_.

Containers mount _SOCKET.d_, a folder that holds only a link to *serve*'s socket, as
_/run/hetsched_. *cdi* makes that folder, and *serve* renews the link. Keep the folder while they run.

Apptainer needs no CDI file. After *enable*, use its *--nv*, and bind _/run/hetsched_ for *serve* and
_/var/lib/hetsched-loader_ for OpenCL.

# THE WATCHER

*watch* records usage and charges outsiders, in a process of its own, so that no disk or driver can
delay scheduling. *serve* runs one as its child, restarts it if it ends, and on SIGINT or SIGTERM
serves until it has taken its last reading, and waits for up to 10 s in all for its last record; a
second signal leaves it 2 s. With the module, _hetsched.service_ runs it. It waits for a host that has gone, and keeps _/dev/hetsched_
open only while a card is in use. For the system's host it records in _/var/lib/hetsched_; for
any other, only with *--state-dir*.

*status*, *top* and *metrics* show each outsider's user, its recent part of the device, its time and
its memory, and that time counts in the shares. While some outsider's time is unknown, a share is
shown as "at most" (in *top*, "<="), and *all_use_measured* is false in JSON. *status* also asks NVML
itself, and so lists outsiders that no watcher has charged.

# PROMETHEUS

With node_exporter installed, *systemctl enable --now hetsched-metrics.timer* writes *metrics* every
15 s to _/var/lib/prometheus/node-exporter/hetsched.prom_. For another folder, set
*TEXTFILE_DIRECTORY* in _hetsched-metrics.service_. With no host, the file has only *hetsched_up 0*.
In _share/hetsched/prometheus_ under the prefix, _prometheus.yml_ scrapes it, and _alerts.yml_
alerts on a bypass, a stopped host, stale figures, long waits for memory and revoked grants.

# ENVIRONMENT

*HETSCHED_HOST*
	The host: *kernel*, or a socket's path. Without it, the host is _/dev/hetsched_, else
	_/run/hetsched.sock_.

*NO_COLOR*
	Turns colour off. Colour is used only on a terminal.

# FILES

_/etc/hetsched/hetsched.conf_
	Units and rules, for *apply* and _hetsched.service_.

_/etc/hetsched/fpga.conf_
	FPGA boards, for the scan.

_/var/lib/hetsched/usage.db_
	Usage records, in SQLite. Its *.schema* describes the tables. Users ask for their own records at
	_usage.sock_ beside it.

_/run/cdi/hetsched.json_
	What *cdi* prints, kept current by the service. It stays when the service stops.

_/run/hetsched/park-\*_
	Says that a throwaway process has survived parking on this driver. The service tries that when
	it starts. Without the file, each user's programs try: under *run* at their start, and otherwise
	once they are idle or somebody waits for memory.

_/var/lib/hetsched-loader_
	The copies of the shim and the layer that *enable* makes, and links to the driver.

_/etc/ld.so.conf.d/00-00-hetsched.conf_, _/etc/systemd/system.conf.d/zz-hetsched.conf_, _/etc/environment.d/zz-hetsched.conf_
	Written by *enable*. It also adds marked lines to _/etc/environment_ and files in _/etc/pam.d_;
	to _/etc/ld.so.conf_ if that names another folder first; and the link _/usr/lib/libcuda.so.1_
	if the driver is outside the loader's default folders.

# EXIT STATUS

0 for success, 2 for wrong usage or input, and 1 for any other failure, such as a missing host.
Messages go to standard error. *run* exits as its command does.

# EXAMPLES

```
hetsched-ctl weight --user alice 300
hetsched-ctl priority --user web 30%
hetsched-ctl limit --group students --unit gpu0 --time 25%
hetsched-ctl limit --user bob --memory 20G
hetsched-ctl unit set gpu0 --slice 20ms --park-after 5m
hetsched-ctl run --on auto --memory 8G -- python train.py
hetsched-ctl park 4117
hetsched-ctl usage --since 1w --by user,unit
hetsched-ctl usage --since 2026-03 --until 2026-04 --by cgroup --csv
hetsched-ctl run -- ./an-opencl-program
```

# SEE ALSO

*hetsched-md5*(1), *hetsched_acquire*(3), *hetsched.conf*(5), and the manual in
_share/doc/hetsched_ under the prefix.
