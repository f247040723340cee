// SPDX-License-Identifier: GPL-2.0
/* Tracepoints and fdinfo. */
#include <linux/seq_file.h>

#include "driver.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

void hs_trace(struct hs_task *task, const struct hetsched_event *event)
{
	pid_t pid = pid_nr(hs_file_of(task)->owner);
	const char *unit = task->unit->config.name;

	switch (event->type) {
	case HETSCHED_EVENT_ENQUEUE:
		trace_hetsched_enqueue(event, unit, pid);
		break;
	case HETSCHED_EVENT_DEQUEUE:
		trace_hetsched_dequeue(event, unit, pid);
		break;
	case HETSCHED_EVENT_GRANT:
		trace_hetsched_grant(event, unit, pid);
		break;
	case HETSCHED_EVENT_YIELD:
		trace_hetsched_yield(event, unit, pid);
		break;
	case HETSCHED_EVENT_MIGRATE:
		trace_hetsched_migrate(event, unit, pid);
		break;
	case HETSCHED_EVENT_REVOKE:
		trace_hetsched_revoke(event, unit, pid);
		break;
	}
}

void hs_show_fdinfo(struct seq_file *m, struct file *filp)
{
	static const char * const states[] = {
		[HETSCHED_STATE_IDLE]		= "idle",
		[HETSCHED_STATE_WAITING]	= "waiting",
		[HETSCHED_STATE_RUNNING]	= "running",
		[HETSCHED_STATE_LATE]		= "late",
		[HETSCHED_STATE_REVOKED]	= "revoked",
	};
	struct hs_file *file = filp->private_data;
	char unit[HETSCHED_NAME_LEN] = "";
	pid_t threads[HETSCHED_HINT_THREADS];
	struct hetsched_task task = {};
	unsigned int nr, i;

	hs_task_describe(&file->task, &task, hs_host_lock());
	if (task.unit)
		strscpy(unit, file->task.unit->config.name, sizeof(unit));
	nr = file->named_held ? file->named.nr : 0;
	for (i = 0; i < nr; i++)
		threads[i] = task_pid_vnr(file->named.thread[i]);
	hs_host_unlock();
	if (!task.id)
		return;

	seq_printf(m, "hetsched-task:\t%llu\n", task.id);
	seq_printf(m, "hetsched-state:\t%s\n", states[task.state]);
	seq_printf(m, "hetsched-unit:\t%s\n", unit);
	seq_printf(m, "hetsched-memory:\t%llu\n", task.memory);
	seq_printf(m, "hetsched-runtime:\t%llu ns\n", task.runtime_ns);
	seq_printf(m, "hetsched-wait:\t%llu ns\n", task.wait_ns);
	seq_printf(m, "hetsched-switches:\t%llu\n", task.switches);
	seq_printf(m, "hetsched-migrations:\t%llu\n", task.migrations);
	seq_puts(m, "hetsched-threads:");
	for (i = 0; i < nr; i++)
		if (threads[i])
			seq_printf(m, "\t%d", threads[i]);
	seq_putc(m, '\n');
}
