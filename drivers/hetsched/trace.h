/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM hetsched

#if !defined(_HS_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define _HS_TRACE_H

#include <linux/hetsched.h>
#include <linux/tracepoint.h>

/* A task's name is arbitrary bytes chosen by a user, and so is left out. */
DECLARE_EVENT_CLASS(hetsched_task,
	TP_PROTO(const struct hetsched_event *event, const char *unit, pid_t pid),
	TP_ARGS(event, unit, pid),

	TP_STRUCT__entry(
		__field(u64, task)
		__field(pid_t, pid)
		__field(u32, uid)
		__field(u32, unit_id)
		__field(u32, detail)
		__array(char, unit, HETSCHED_NAME_LEN)
	),

	TP_fast_assign(
		__entry->task = event->task;
		__entry->pid = pid;
		__entry->uid = event->uid;
		__entry->unit_id = event->unit;
		__entry->detail = event->detail;
		memcpy(__entry->unit, unit, HETSCHED_NAME_LEN);
	),

	TP_printk("task=%llu pid=%d uid=%u unit=%s unit_id=%u detail=%u", __entry->task,
		  __entry->pid, __entry->uid, __entry->unit, __entry->unit_id, __entry->detail)
);

#define DEFINE_HS_EVENT(name)								\
	DEFINE_EVENT(hetsched_task, hetsched_##name,					\
		     TP_PROTO(const struct hetsched_event *event, const char *unit, pid_t pid),	\
		     TP_ARGS(event, unit, pid))

DEFINE_HS_EVENT(enqueue);
DEFINE_HS_EVENT(dequeue);
DEFINE_HS_EVENT(grant);
DEFINE_HS_EVENT(yield);
DEFINE_HS_EVENT(migrate);
DEFINE_HS_EVENT(revoke);

#endif /* _HS_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH hetsched
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
