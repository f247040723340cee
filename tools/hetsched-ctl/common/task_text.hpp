// SPDX-License-Identifier: MIT
// How status, top and trace describe a task.
#pragma once

#include "base/abi.hpp"
#include "control/format.hpp"
#include "control/snapshot.hpp"
#include "hetsched-ctl/common/table.hpp"

namespace hetsched::ctl {

/// For enum hetsched_reason.
inline const char *reason_text(std::uint32_t reason) {
    switch (reason) {
    case HETSCHED_REASON_LATE:
        return "passed the hold limit";
    case HETSCHED_REASON_KILLED:
        return "killed at the hold limit";
    case HETSCHED_REASON_ADMIN:
        return "by an administrator";
    case HETSCHED_REASON_REMOVED:
        return "the unit was removed";
    case HETSCHED_REASON_OFF:
        return "scheduling switched off";
    default:
        return "for an unknown reason";
    }
}

inline std::string pid_text(const hetsched_task &task) {
    return task.pid != 0 ? std::to_string(task.pid) : "-";
}

/// What a task waits for, or what is wrong with a holder.
inline const char *task_note(const UnitView &view, const hetsched_task &task) {
    if ((task.flags & HETSCHED_TASK_STOPPED) != 0) {
        return "stopped";
    }
    const bool priority = (task.flags & HETSCHED_TASK_PRIORITY) != 0;
    switch (view.waits_for(task)) {
    case WaitsFor::slot:
        return priority ? "with priority" : "for its turn";
    case WaitsFor::limit:
        return "for time limit";
    case WaitsFor::memory:
        return "for memory";
    case WaitsFor::late_holder:
        return "for late holder";
    case WaitsFor::nothing:
        break;
    }
    if (task.state == HETSCHED_STATE_LATE) {
        return "past hold limit";
    }
    if ((task.flags & HETSCHED_TASK_ASKED) != 0) {
        return "asked to yield";
    }
    if (priority) {
        return "with priority";
    }
    return (task.flags & HETSCHED_TASK_BESIDE) != 0 ? "beside any others" : "";
}

/// A task's row: PID, USER, NI, TASK, STATE, FOR, USED and NOTE.
inline std::vector<std::string> task_cells(const UnitView &view, const hetsched_task &task) {
    if (task.pid == 0 && task.name[0] == '\0') {
        return {"-", "-", "-", "-", state_name(task.state), "-", "-", "in another namespace"};
    }
    return {pid_text(task),
            printable(user_name(task.uid)),
            std::to_string(task.nice),
            printable(detail::text(task.name)),
            state_name(task.state),
            duration_text(task.state_ns),
            duration_text(task.runtime_ns),
            task_note(view, task)};
}

inline Style task_style(const hetsched_task &task) {
    if (task.state == HETSCHED_STATE_LATE) {
        return Style::bad;
    }
    if ((task.flags & HETSCHED_TASK_STOPPED) != 0) {
        return Style::warning;
    }
    return task.state == HETSCHED_STATE_RUNNING ? Style::good : Style::plain;
}

} // namespace hetsched::ctl
