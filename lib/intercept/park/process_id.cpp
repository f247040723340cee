// SPDX-License-Identifier: MIT
#include "intercept/park/process_id.hpp"

#include "base/fd.hpp"

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <optional>

namespace hetsched::intercept::park {
namespace {

struct ProcessStat {
    char state = 'X';
    std::uint64_t threads = 0;
    std::uint64_t start_time = 0;
};

/// Nothing if the file cannot be opened although the process exists, as when we have no
/// descriptor left.
std::optional<ProcessStat> read_stat(pid_t pid) {
    const std::string text = read_text("/proc/" + std::to_string(pid) + "/stat");
    if (text.empty() && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
        return std::nullopt;
    }
    // The fields are numbered as in proc(5). The second is the name, which may hold anything.
    ProcessStat stat;
    std::size_t at = text.rfind(')');
    for (int field = 3; field <= 22 && (at = text.find(' ', at)) != std::string::npos; ++field) {
        const char *value = &text[++at];
        if (field == 3) {
            stat.state = *value;
        } else if (field == 20 || field == 22) {
            std::from_chars(value, text.data() + text.size(),
                            field == 20 ? stat.threads : stat.start_time);
        }
    }
    return stat;
}

} // namespace

std::string read_text(const std::string &path) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    std::array<char, 4096> block;
    for (ssize_t size = 0;
         file && (size = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) > 0;) {
        text.append(block.data(), size);
    }
    return text;
}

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
