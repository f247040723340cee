/* SPDX-License-Identifier: MIT */
/*
 * libhetsched for programs that stay on one device. Link with -lhetsched.
 *
 * Functions return 0 or a negative errno. They never exit and never write to
 * standard output. If the host is missing, stalls or goes away, they warn once
 * on standard error, let the program run unscheduled, and rejoin when it returns.
 *
 * One thread at a time may use a grant. A forked child inherits none.
 *
 * From Linux 6.12 on, a holder that runs in brief bursts and is found to wait for
 * a CPU gets a short slice from sched_setattr(), until it releases. Its policy, its
 * nice level and a slice of its own are kept, and threads and children that
 * inherit the short one lose it by then. HETSCHED_SHORT_SLICE=0 switches this off.
 * Under a seccomp filter it is off unless HETSCHED_SHORT_SLICE=1.
 */
#ifndef HETSCHED_HETSCHED_H
#define HETSCHED_HETSCHED_H

#define HETSCHED_EXPORT __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

struct hetsched_grant;

/*
 * Waits for a slot of the unit with this name, or else of any unit of this
 * kind: "cpu", "opencl", "cuda", "fpga" or "custom". Signals do not end the wait.
 *
 * -EINVAL   a null argument, or an empty name
 * -ENODEV   the host has no such unit
 * -EACCES   the unit is limited to a group that the user is not in
 * -EDEADLK  this thread holds a grant already, or has a request queued
 * -EDQUOT   the user is at the limit of tasks
 * -EMFILE   the process has no descriptor left; each grant needs one
 * -ENFILE   the host or the machine has none left
 */
HETSCHED_EXPORT int hetsched_acquire(const char *unit_or_kind, struct hetsched_grant **grant);

/*
 * The same, but after timeout_ns it gives -ETIMEDOUT, with nothing held or queued.
 * Zero only tries, and so never gives -EDEADLK. LLONG_MAX is no limit, and a
 * negative time is -EINVAL.
 *
 * However short the time, `hetsched-ctl serve` gets 0.3 s to answer a request, so
 * one that is stopped can make the call that much late. Once it has been silent for
 * 1.4 s, in one call or several, it has stalled, and the program runs unscheduled.
 */
HETSCHED_EXPORT int hetsched_acquire_timeout(const char *unit_or_kind, long long timeout_ns,
                                             struct hetsched_grant **grant);

/*
 * Call this often, with nothing in flight on the device. If someone else is owed
 * the unit, it yields, and returns holding the same unit again. Otherwise it makes
 * no system call, except to review the CPU slice of a thread whose steps take over
 * 20 us: once a second, or ten times on a busy machine.
 *
 * -EINVAL   a null grant
 * -EDEADLK  this thread has another grant or request, and so must not wait
 * -EBADFD   the grant was acquired before a fork, by the parent
 *
 * A task that rejoins its host may also get -EACCES, -EDQUOT, -EMFILE or -ENFILE,
 * as above. It must then keep off the device until a call succeeds.
 */
HETSCHED_EXPORT int hetsched_checkpoint(struct hetsched_grant *grant);

/*
 * The same, with a time-out as above. After -ETIMEDOUT the grant is as
 * hetsched_cancel() leaves it.
 */
HETSCHED_EXPORT int hetsched_checkpoint_timeout(struct hetsched_grant *grant, long long timeout_ns);

/* Gives the slot back or leaves the queue, and frees the grant. A null grant is ignored. */
HETSCHED_EXPORT void hetsched_release(struct hetsched_grant *grant);

/*
 * For event loops, where one thread may have any number of grants and requests:
 *
 *     hetsched_enqueue("gpu0", &grant);
 *     struct pollfd ready = {.fd = hetsched_fd(grant), .events = POLLIN};
 *     while (more_work()) {
 *         while (hetsched_poll(grant, 0) == -EAGAIN)
 *             poll(&ready, 1, -1);
 *         launch_and_wait();
 *     }
 *     hetsched_release(grant);
 *
 * hetsched_enqueue() asks for a unit as hetsched_acquire() does, but does not wait.
 * Keep off the device until hetsched_poll() or a checkpoint returns 0.
 */
HETSCHED_EXPORT int hetsched_enqueue(const char *unit_or_kind, struct hetsched_grant **grant);

/*
 * A checkpoint that waits for at most timeout_ns, usually zero, and then gives
 * -EAGAIN: the grant holds nothing, and keeps its place in the queue. The unit may
 * be granted at any time, and then idles until the next call, so do not put that off.
 * Other errors are those of hetsched_acquire_timeout() and hetsched_checkpoint(), and
 * leave nothing queued.
 */
HETSCHED_EXPORT int hetsched_poll(struct hetsched_grant *grant, long long timeout_ns);

/*
 * A descriptor that becomes readable when hetsched_poll() is due after
 * hetsched_enqueue() or -EAGAIN, or else a negative errno. That call may well give
 * -EAGAIN again, since it also checks that the host still runs. A holder is not told
 * here to yield. The descriptor is the same until hetsched_release(), whatever becomes
 * of the host. Do not read or close it. A forked child finds it closed.
 */
HETSCHED_EXPORT int hetsched_fd(struct hetsched_grant *grant);

/*
 * Gives the slot back or leaves the queue, but keeps the grant. The next checkpoint
 * or hetsched_poll() queues again, for the same unit if it has had one.
 */
HETSCHED_EXPORT void hetsched_cancel(struct hetsched_grant *grant);

/* The name of the unit held; valid until the next call with this grant. */
HETSCHED_EXPORT const char *hetsched_unit_name(const struct hetsched_grant *grant);

/*
 * The identity of the unit held, which tells the device: "uuid:...", "pci:...",
 * or another form. Empty if the unit has none, or no host has been reached yet.
 */
HETSCHED_EXPORT const char *hetsched_unit_identity(const struct hetsched_grant *grant);

/* The cause and remedy of this thread's last failure; valid until its next one. */
HETSCHED_EXPORT const char *hetsched_last_error(void);

#ifdef __cplusplus
}
#endif

#endif /* HETSCHED_HETSCHED_H */
