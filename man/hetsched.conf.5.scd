hetsched.conf(5)

; SPDX-License-Identifier: MIT

# NAME

hetsched.conf - this machine's units, weights, priorities and limits

# DESCRIPTION

_hetsched.service_ reads _/etc/hetsched/hetsched.conf_ when it starts and when it is reloaded. So do
*hetsched-ctl apply* and *hetsched-ctl serve --config* _FILE_. A mistake is reported with its line,
and nothing is changed. Running tasks are not disturbed.

At start-up (*serve --config*, or *apply --start-up* for the module), a line whose user, group or unit
is missing is logged and skipped, and so is a driver that fails. Both are tried again, at least every
30 seconds, until they succeed or the line is deleted. A rule, or a unit's setting, that has been
changed meanwhile stays. A unit whose *--group* is missing admits only root's group.

Blanks separate words, except within single or double quotes. A word that begins with *#* starts a
comment. Each unit and each rule may have one line, and the order of the lines does not matter.

*scan*
	Adds the CPU and each device that is found. Without it, there are only the units that the file
	describes.

*unit* _NAME_ [*--kind* _KINDS_] [*--identity* _TEXT_] [_SETTING_...]
	Changes the named settings of a unit, which are those of *hetsched-ctl unit add*. With *--kind*,
	the unit is added if it is not there. With *--identity* too, it stands for that device in place
	of the unit that the scan would add.

*weight* _PARTY_ [*--unit* _NAME_] (_WEIGHT_ | *--forget*)
	Sets a weight from 1 to 10000, or goes back to the default of 100.

*priority* _PARTY_ [*--unit* _NAME_] (_PERCENT_ | *--forget*)
	Lets the party go before all others for up to that part of each unit's time.

*limit* _PARTY_ [*--unit* _NAME_] ([*--time* _PERCENT_] [*--memory* _SIZE_] | *--forget*)
	Gives the party at most that part of each unit's time, even while the unit is idle, and at most
	that much of each unit's memory. Each of the two is a rule; *--forget* removes both.

A _PARTY_ is *--user* _NAME_OR_UID_, *--group* _NAME_OR_GID_ or *--cgroup* _PATH_. See RULES in
*hetsched-ctl*(1).

What the file does not name stays as it is. So taking out a line or a setting undoes nothing until
the host starts anew; to undo it now, give the default, or *--forget*.

# EXAMPLES

```
scan
unit gpu0 --slice 20ms --park-after 5m --group video
unit rig --kind custom --overrun wait
weight --user alice 300
weight --cgroup /batch.slice 20
weight --cgroup /system.slice/docker-*.scope 100
weight --group ml --unit gpu0 200
priority --user web 30%
limit --cgroup /batch.slice --time 25% --memory 20G
```

# SEE ALSO

*hetsched-ctl*(1)
