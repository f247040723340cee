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
hetsched-ctl run -- ./an-opencl-program
```

# SEE ALSO

*hetsched-md5*(1), *hetsched_acquire*(3), *hetsched.conf*(5), and the manual in
_share/doc/hetsched_ under the prefix.
