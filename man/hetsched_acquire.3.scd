hetsched_acquire(3)

; SPDX-License-Identifier: MIT

# NAME

hetsched_acquire, hetsched_checkpoint, hetsched_release, hetsched_unit_name, hetsched_unit_identity, hetsched_last_error - take turns on an accelerator

# SYNOPSIS

```
#include <hetsched/hetsched.h>

int hetsched_acquire(const char *unit_or_kind,
                     struct hetsched_grant **grant);
int hetsched_checkpoint(struct hetsched_grant *grant);
void hetsched_release(struct hetsched_grant *grant);

const char *hetsched_unit_name(const struct hetsched_grant *grant);
const char *hetsched_unit_identity(const struct hetsched_grant *grant);
const char *hetsched_last_error(void);
```

Compile and link with the flags of *pkg-config --cflags --libs hetsched*.

# DESCRIPTION

*hetsched_acquire*() waits for a slot of the unit with this name, or else of any unit of this kind:
*cpu*, *opencl*, *cuda*, *fpga* or *custom*. Signals do not end the wait.

Call *hetsched_checkpoint*() often, with nothing in flight on the device. If someone else is owed the
unit, it yields, and returns holding the same unit again. Otherwise it rarely makes a system call.

*hetsched_release*() gives the slot back and frees the grant. It ignores a null grant.

*hetsched_unit_name*() and *hetsched_unit_identity*() tell which unit is held, and which device that
is. *hetsched_last_error*() gives the cause and remedy of the calling thread's last failure.

If the host is missing or goes away, the functions warn once on standard error, let the program run
unscheduled, and rejoin when it returns. One thread at a time may use a grant. A forked child
inherits none.

# RETURN VALUE

0, or a negative errno.

*-EINVAL*
	An argument is null, or the name is empty.

*-ENODEV*
	The host has no such unit.

*-EACCES*
	The unit is limited to a group that the user is not in.

*-EDEADLK*
	The thread holds another grant, and so must not wait.

*-EDQUOT*
	The user is at the limit of tasks.

*-EBADFD*
	The grant was acquired before a fork, by the parent.

# ENVIRONMENT

*HETSCHED_HOST*
	The host: *kernel*, *embedded*, or a socket's path.

*HETSCHED_SHORT_SLICE*
	From Linux 6.12 on, a holder that waits for a CPU gets a short *sched_setattr*(2) slice until it
	releases. So do an unmodified program's launching threads. *0* prevents that; *1* allows it
	under a seccomp filter too.

# SEE ALSO

*hetsched-ctl*(1). Programs that migrate use the C++ API, in _<hetsched/hetsched.hpp>_.
