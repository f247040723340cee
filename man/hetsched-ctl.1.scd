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

Times need a suffix, as in *500us*, *10ms* or *2s*. So do sizes, as in *512M* or *8G*.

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

In these cases the rule is set, with a warning that *status* and *doctor* repeat:

- Its unit or its cgroup does not exist yet.
- It is a weight for a user or a group that is alone in each of its cgroups. That is so in Slurm's
  jobs, and in systemd's user slices on a patched kernel. Give the weight to the cgroup.
- It is a weight for a group whose members count in another group.
- The priorities on a unit add up to more than 100%.
- A party's priority is above its limit.

# ENVIRONMENT

*HETSCHED_HOST*
	The host: *kernel*, or a socket's path. Without it, the host is _/dev/hetsched_, else
	_/run/hetsched.sock_.

*NO_COLOR*
	Turns colour off.

# FILES

_/etc/hetsched/hetsched.conf_
	Units and rules, for *apply* and _hetsched.service_.

_/etc/hetsched/fpga.conf_
	FPGA boards, for the scan.

# EXIT STATUS

0 for success, 2 for wrong usage or input, and 1 for any other failure, such as a missing host.
*run* exits as its command does.

# EXAMPLES

```
hetsched-ctl weight --user alice 300
hetsched-ctl priority --user web 30%
hetsched-ctl limit --group students --unit gpu0 --time 25%
hetsched-ctl unit set gpu0 --slice 20ms
hetsched-ctl run -- ./an-opencl-program
```

# SEE ALSO

*hetsched-md5*(1), *hetsched_acquire*(3), *hetsched.conf*(5), and the manual in
_share/doc/hetsched_ under the prefix.
