// SPDX-License-Identifier: MIT
#include "client/short_slice.hpp"

#include "base/fork.hpp"
#include "client/proc_text.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <utility>

namespace hetsched::detail {
namespace {

/// The first version of struct sched_attr, which glibc declares only from 2.41 on.
struct SchedAttr {
    std::uint32_t size = sizeof(SchedAttr);
    std::uint32_t policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::int64_t slice_ns = 0; ///< zero asks for the default, and is all that older kernels give
    std::uint64_t deadline_ns = 0;
    std::uint64_t period_ns = 0;
};

/// A slice is a multiple of this, plus the mark of the thread that was given it.
constexpr std::int64_t slice_step_ns = 100'000;
/// Bounds a sweep at a few milliseconds, whatever a container's /proc claims.
constexpr unsigned most_swept = 16384;

std::atomic<std::int64_t> default_slice_ns;
thread_local pid_t cached_thread_id = 0;

std::int64_t mark_of(pid_t thread) {
    return 1 + thread % 9973;
}

enum class Setting : unsigned { unread, never, automatic, asked };

/// It is read once in a process, since getenv() must not run beside the program's setenv().
Setting setting() {
    static std::atomic<Setting> cached;
    static std::atomic<unsigned> generation;
    if (cached == Setting::unread || generation != fork_generation()) {
        const char *value = secure_getenv("HETSCHED_SHORT_SLICE");
        const std::string_view word = value != nullptr ? value : "";
        cached = word == "0" ? Setting::never : word == "1" ? Setting::asked : Setting::automatic;
        generation = fork_generation();
    }
    return cached;
}

/// EINVAL comes from a kernel without seccomp, and any other error from a filter.
bool is_unfiltered() {
    const int mode = prctl(PR_GET_SECCOMP);
    return mode == 0 || (mode < 0 && errno == EINVAL);
}

bool calls_are_safe() {
    return setting() == Setting::asked || (setting() == Setting::automatic && is_unfiltered());
}

std::optional<SchedAttr> get_attr(pid_t thread) {
    SchedAttr attr;
    const bool found = syscall(SYS_sched_getattr, thread, &attr, sizeof attr, 0) == 0;
    return found ? std::optional(attr) : std::nullopt;
}

bool set_attr(pid_t thread, const SchedAttr &attr) {
    return syscall(SYS_sched_setattr, thread, &attr, 0) == 0;
}

bool is_own_thread(pid_t thread) {
    return syscall(SYS_tgkill, getpid(), thread, 0) == 0;
}

/// Gives `thread` the default slice if it has the one that `owner` was given. Returns whether it
/// did.
bool take_slice(pid_t thread, pid_t owner) {
    std::optional<SchedAttr> attr = get_attr(thread);
    if (!attr || attr->slice_ns >= default_slice_ns ||
        attr->slice_ns % slice_step_ns != mark_of(owner)) {
        return false;
    }
    attr->slice_ns = 0;
    return set_attr(thread, *attr);
}

/// A large process takes milliseconds to fork, and a sweep meanwhile does not see the child.
void take_slice_in_child() {
    if (cached_thread_id != 0 && is_unfiltered()) {
        take_slice(0, cached_thread_id);
    }
}

/// The number of the newest thread or process. Linux hands them out in a cycle.
std::optional<std::int64_t> newest_thread_id() {
    std::array<char, 128> buffer{};
    const std::string_view text = read_proc_text("/proc/loadavg", buffer);
    return number_after("", text.substr(text.rfind(' ') + 1));
}

std::int64_t thread_id_limit() {
    std::array<char, 32> buffer{};
    return number_after("", read_proc_text("/proc/sys/kernel/pid_max", buffer)).value_or(0);
}

/// Linux does not say whether a slice is the default, and shows the default only to root. So the
/// first time, this asks for the default, and puts the old slice back if that was different.
bool has_default_slice(pid_t thread, const SchedAttr &attr) {
    if (default_slice_ns == 0) {
        SchedAttr plain = attr;
        plain.slice_ns = 0;
        if (!set_attr(thread, plain)) {
            return false;
        }
        const std::int64_t found = get_attr(thread).value_or(plain).slice_ns;
        if (found != attr.slice_ns) {
            set_attr(thread, attr);
        }
        if (default_slice_ns.exchange(found) == 0) {
            pthread_atfork(nullptr, nullptr, take_slice_in_child);
        }
    }
    return attr.slice_ns == default_slice_ns;
}

} // namespace

ShortSlice::ShortSlice() {
    setting();
}

bool ShortSlice::set(pid_t thread, Time slice) {
    if (thread == thread_ && slice == slice_) {
        return true;
    }
    restore();
    auto attr = calls_are_safe() && is_own_thread(thread) ? get_attr(thread) : std::nullopt;
    if (!attr || attr->policy != SCHED_OTHER || attr->slice_ns < 2 * slice.count() ||
        !has_default_slice(thread, *attr)) {
        return false;
    }
    const auto newest = newest_thread_id();
    attr->slice_ns = slice.count() / slice_step_ns * slice_step_ns + mark_of(thread);
    if (!newest || !set_attr(thread, *attr)) {
        return false;
    }
    thread_ = thread;
    slice_ = slice;
    swept_to_ = *newest;
    return true;
}

void ShortSlice::follow(SliceAdvisor &advisor, pid_t thread, Time now) {
    if (advisor.due(now)) {
        const bool safe = calls_are_safe();
        advisor.sample(now, safe ? ThreadTimes::read(thread) : std::nullopt);
        if (safe && is_set()) {
            sweep();
        }
    }
    if (advisor.slice() == Time::zero()) {
        restore();
    } else if (!set(thread != 0 ? thread : this_thread_id(), advisor.slice())) {
        advisor.decline();
    }
}

/// An heir may pass the slice on before it is found, so each find is followed by another look.
void ShortSlice::sweep() {
    unsigned left = most_swept;
    for (bool found = true; std::exchange(found, false);) {
        const std::int64_t newest = newest_thread_id().value_or(swept_to_);
        const std::int64_t limit = newest < swept_to_ ? thread_id_limit() : INT64_MAX;
        for (std::int64_t id = std::exchange(swept_to_, newest); id != newest && left != 0;
             --left) {
            id = id + 1 < limit ? id + 1 : 1;
            found |= id != thread_ && take_slice(static_cast<pid_t>(id), thread_);
        }
    }
}

void ShortSlice::undo() {
    if (calls_are_safe()) {
        if (is_own_thread(thread_)) {
            take_slice(thread_, thread_);
        }
        sweep();
    }
    thread_ = 0;
}

pid_t this_thread_id() {
    thread_local unsigned generation = 0;
    if (cached_thread_id == 0 || generation != fork_generation()) {
        generation = fork_generation();
        cached_thread_id = static_cast<pid_t>(syscall(SYS_gettid));
    }
    return cached_thread_id;
}

} // namespace hetsched::detail
