// SPDX-License-Identifier: MIT
#include "client/short_slice.hpp"

#include "base/fork.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>
#include <utility>

namespace hetsched::detail {
namespace {

/// The first version of struct sched_attr, which glibc declares only from 2.41 on.
struct SchedAttr {
    static constexpr std::uint64_t reset_on_fork = 1; // SCHED_FLAG_RESET_ON_FORK

    std::uint32_t size = sizeof(SchedAttr);
    std::uint32_t policy = 0;
    std::uint64_t flags = 0;
    std::int32_t nice = 0;
    std::uint32_t priority = 0;
    std::int64_t slice_ns = 0; ///< zero asks for the default, and is all that older kernels give
    std::uint64_t deadline_ns = 0;
    std::uint64_t period_ns = 0;
};

bool calls_are_safe() {
    return slice_setting() == SliceSetting::asked || prctl(PR_GET_SECCOMP) <= 0;
}

/// Nothing unless the calls are safe, and the number is still that of one of our threads.
std::optional<SchedAttr> get_attr(pid_t thread) {
    SchedAttr attr;
    const bool found = calls_are_safe() && syscall(SYS_tgkill, getpid(), thread, 0) == 0 &&
                       syscall(SYS_sched_getattr, thread, &attr, sizeof attr, 0) == 0;
    return found ? std::optional(attr) : std::nullopt;
}

bool set_attr(pid_t thread, const SchedAttr &attr) {
    return syscall(SYS_sched_setattr, thread, &attr, 0) == 0;
}

bool may_raise_priority() {
    constexpr rlim_t nice_zero = 20;
    rlimit nice{};
    rlimit real_time{};
    return getrlimit(RLIMIT_NICE, &nice) != 0 || getrlimit(RLIMIT_RTPRIO, &real_time) != 0 ||
           nice.rlim_cur > nice_zero || real_time.rlim_cur != 0;
}

/// Linux does not say whether a slice is the default, and shows the default only to root. So the
/// first time, this asks for the default, and puts the old slice back if that was different.
bool has_default_slice(pid_t thread, const SchedAttr &attr) {
    static std::atomic<std::int64_t> default_ns;
    if (default_ns == 0) {
        SchedAttr plain = attr;
        plain.slice_ns = 0;
        if (!set_attr(thread, plain)) {
            return false;
        }
        default_ns = get_attr(thread).value_or(plain).slice_ns;
        if (default_ns != attr.slice_ns) {
            set_attr(thread, attr);
        }
    }
    return attr.slice_ns == default_ns;
}

} // namespace

SliceSetting slice_setting() {
    const char *value = secure_getenv("HETSCHED_SHORT_SLICE");
    const std::string_view setting = value != nullptr ? value : "";
    return setting == "0"   ? SliceSetting::never
           : setting == "1" ? SliceSetting::asked
                            : SliceSetting::automatic;
}

bool ShortSlice::set(pid_t thread, Time slice) {
    if (thread == thread_ && slice == slice_) {
        return true;
    }
    restore();
    std::optional<SchedAttr> attr = get_attr(thread);
    if (!attr || attr->policy != SCHED_OTHER || attr->nice < 0 ||
        attr->slice_ns < 2 * slice.count() || may_raise_priority() ||
        !has_default_slice(thread, *attr)) {
        return false;
    }
    had_flag_ = (attr->flags & SchedAttr::reset_on_fork) != 0;
    attr->flags = SchedAttr::reset_on_fork;
    attr->slice_ns = slice.count();
    if (!set_attr(thread, *attr)) {
        return false;
    }
    thread_ = thread;
    slice_ = slice;
    return true;
}

void ShortSlice::follow(SliceAdvisor &advisor, pid_t thread, Time now) {
    if (advisor.due(now)) {
        const bool allowed = slice_setting() != SliceSetting::never && calls_are_safe();
        advisor.sample(now, allowed ? ThreadTimes::read(thread) : std::nullopt);
    }
    if (advisor.slice() == Time::zero()) {
        restore();
    } else if (!set(thread != 0 ? thread : this_thread_id(), advisor.slice())) {
        advisor.decline();
    }
}

void ShortSlice::undo() {
    const pid_t thread = std::exchange(thread_, 0);
    std::optional<SchedAttr> attr = get_attr(thread);
    if (!attr || attr->slice_ns != slice_.count()) {
        return;
    }
    attr->slice_ns = 0;
    SchedAttr without_flag = *attr;
    without_flag.flags = 0;
    if (had_flag_ || !set_attr(thread, without_flag)) {
        set_attr(thread, *attr);
    }
}

pid_t this_thread_id() {
    thread_local pid_t id = 0;
    thread_local unsigned generation = 0;
    if (id == 0 || generation != fork_generation()) {
        generation = fork_generation();
        id = static_cast<pid_t>(syscall(SYS_gettid));
    }
    return id;
}

} // namespace hetsched::detail
