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

Anyone may run tasks and look. Changing units and weights takes root, or the user who started
*serve*. Shares nest on each unit: among cgroups, then among users, then among a user's tasks by nice
level. Scheduling is cooperative: a program that opens a device by itself is not stopped, unless it
is started through *run*.

Times need a suffix, as in *500us*, *10ms* or *2s*. So do sizes, as in *512M* or *8G*.

# COMMANDS

With no command, it shows the status.

@HELP@

# ENVIRONMENT

*HETSCHED_HOST*
	The host: *kernel*, or a socket's path. Without it, the host is _/dev/hetsched_, else
	_/run/hetsched.sock_.

*NO_COLOR*
	Turns colour off.

# FILES

_/etc/hetsched/hetsched.conf_
	Units and weights, for *apply* and _hetsched.service_.

_/etc/hetsched/fpga.conf_
	FPGA boards, for the scan.

# EXIT STATUS

0 for success, 2 for wrong usage or input, and 1 for any other failure, such as a missing host.
*run* exits as its command does.

# EXAMPLES

```
hetsched-ctl weight --user alice 300
hetsched-ctl unit set gpu0 --slice 20ms
hetsched-ctl run -- ./an-opencl-program
```

# SEE ALSO

*hetsched-md5*(1), *hetsched_acquire*(3), *hetsched.conf*(5), and the manual in
_share/doc/hetsched_ under the prefix.
