// SPDX-License-Identifier: MIT
#include "intercept/park/process_id.hpp"

#include <cerrno>
#include <csignal>
#include <optional>

namespace hetsched::intercept::park {
namespace {

/// Nothing if the file cannot be opened although the process exists, as when we have no
/// descriptor left.
std::optional<ProcessStat> read_stat(pid_t pid) {
    const std::string text = read_text("/proc/" + std::to_string(pid) + "/stat");
    if (text.empty() && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        return std::nullopt;
    }
    return ProcessStat::parse(text);
}

} // namespace

ProcessId ProcessId::of(pid_t pid) {
    return {pid, read_stat(pid).value_or(ProcessStat()).start_time};
}

ProcessId::State ProcessId::state() const {
    const std::optional<ProcessStat> stat = pid > 0 ? read_stat(pid) : ProcessStat();
    if (!stat) {
        return State::running;
    }
    // A main thread that has ended before the others shows as a zombie too.
    if (stat->start_time != start_time || stat->state == 'X' ||
        (stat->state == 'Z' && stat->threads <= 1)) {
        return State::gone;
    }
    return stat->state == 'T' || stat->state == 't' ? State::stopped : State::running;
}

bool ProcessId::exists() const {
    return pid > 0 && start_time != 0 && of(pid).start_time == start_time;
}

void ProcessId::signal(int number) const {
    if (exists()) {
        kill(pid, number);
    }
}

} // namespace hetsched::intercept::park
