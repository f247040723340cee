hetsched_acquire(3)

; SPDX-License-Identifier: MIT

# NAME

hetsched_acquire, hetsched_acquire_timeout, hetsched_checkpoint, hetsched_checkpoint_timeout, hetsched_release, hetsched_enqueue, hetsched_poll, hetsched_fd, hetsched_cancel, hetsched_unit_name, hetsched_unit_identity, hetsched_last_error - take turns on an accelerator

# SYNOPSIS

```
#include <hetsched/hetsched.h>

int hetsched_acquire(const char *unit_or_kind,
                     struct hetsched_grant **grant);
int hetsched_acquire_timeout(const char *unit_or_kind,
                     long long timeout_ns,
                     struct hetsched_grant **grant);
int hetsched_checkpoint(struct hetsched_grant *grant);
int hetsched_checkpoint_timeout(struct hetsched_grant *grant,
                     long long timeout_ns);
void hetsched_release(struct hetsched_grant *grant);

int hetsched_enqueue(const char *unit_or_kind,
                     struct hetsched_grant **grant);
int hetsched_poll(struct hetsched_grant *grant, long long timeout_ns);
int hetsched_fd(struct hetsched_grant *grant);
void hetsched_cancel(struct hetsched_grant *grant);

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

*hetsched_release*() gives the slot back or leaves the queue, and frees the grant. It ignores a null
grant.

*hetsched_unit_name*() and *hetsched_unit_identity*() tell which unit is held, and which device that
is. *hetsched_last_error*() gives the cause and remedy of the calling thread's last failure.

If the host is missing or goes away, the functions warn once on standard error, let the program run
unscheduled, and rejoin when it returns. One thread at a time may use a grant. A forked child
inherits none.

Under *hetsched-ctl run* or *enable*, a grant covers the launches of every thread of the process on
that unit. Other launches are scheduled as an unmodified program's are.

## Time-outs

*hetsched_acquire_timeout*() and *hetsched_checkpoint_timeout*() give up after _timeout_ns_, with
nothing held or queued. Zero only tries, and *LLONG_MAX* is no limit. After a checkpoint has timed
out, keep off the device until another returns 0.

However short the time, *hetsched-ctl serve* gets 0.3 s to answer a request, so one that is stopped
can make a call that much late. Once it has been silent for 1.4 s, in one call or several, it has
stalled, and the program runs unscheduled. The time-out does not cover the start of a host inside
the process.

## Event loops

A thread that never blocks in these functions may have any number of grants and requests.

*hetsched_enqueue*() asks for a unit, and does not wait. Keep off the device until *hetsched_poll*()
or a checkpoint returns 0.

*hetsched_poll*() is a checkpoint that waits for at most _timeout_ns_, usually zero, and then gives
*-EAGAIN*: the grant holds nothing, and keeps its place in the queue. The unit may be granted at any
time, and then idles until the next call.

*hetsched_fd*() returns a descriptor that becomes readable when *hetsched_poll*() is due, after
*hetsched_enqueue*() or *-EAGAIN*. That call may give *-EAGAIN* again, since it also checks that the
host still runs. A holder is not told there to yield. The descriptor is the same until
*hetsched_release*(), whatever becomes of the host. Do not read or close it. A forked child finds it
closed.

*hetsched_cancel*() gives the slot back or leaves the queue, but keeps the grant. The next checkpoint
or *hetsched_poll*() queues again, for the same unit if it has had one.

# RETURN VALUE

0, or from *hetsched_fd*() a descriptor; or else a negative errno.

*-ETIMEDOUT*
	The time is up. Nothing is held or queued.

*-EAGAIN*
	From *hetsched_poll*(): the request is still queued.

*-EINVAL*
	An argument is null, the name is empty, or the time-out is negative.

*-ENODEV*
	The host has no such unit.

*-EACCES*
	The unit is limited to a group that the user is not in.

*-EDEADLK*
	The thread holds another grant or has another request queued, and so must not wait. A time-out
	of zero never gives this.

*-EDQUOT*
	The user is at the limit of tasks.

*-EMFILE*, *-ENFILE*
	No descriptor is left. A grant needs one, and *hetsched_fd*() two more.

*-EBADFD*
	The grant was acquired before a fork, by the parent.

# ENVIRONMENT

*HETSCHED_HOST*
	The host: *kernel*, *embedded*, or a socket's path.

*HETSCHED_SHORT_SLICE*
	From Linux 6.12 on, a holder that waits for a CPU gets a short *sched_setattr*(2) slice until it
	releases. So do an unmodified program's launching threads. *0* prevents that; *1* allows it
	under a seccomp filter too.

# EXAMPLE

A loop that could attend to other descriptors while it waits. It leaves out the handling of errors.

```
struct hetsched_grant *grant;

hetsched_enqueue("gpu0", &grant);
struct pollfd ready = {.fd = hetsched_fd(grant), .events = POLLIN};
while (more_work()) {
    while (hetsched_poll(grant, 0) == -EAGAIN)
        poll(&ready, 1, -1);
    launch_and_wait();
}
hetsched_release(grant);
```

# SEE ALSO

*hetsched-ctl*(1). Programs that migrate use the C++ API, in _<hetsched/hetsched.hpp>_.
