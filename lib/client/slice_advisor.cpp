// SPDX-License-Identifier: MIT
#include "client/slice_advisor.hpp"

#include "client/proc_text.hpp"

#include <sys/resource.h>

#include <array>
#include <cstdio>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

/// Linux allows no shorter slice.
constexpr SliceAdvisor::Time least_slice = 100us;
constexpr SliceAdvisor::Time longest_burst = 1ms;
constexpr SliceAdvisor::Time longest_sample_interval = 1s;
/// A short slice ends the delays that called for it, so their absence proves nothing for a while.
constexpr SliceAdvisor::Time busy_lasts = 10s;

/// Holds a `status` file unless the user has hundreds of groups.
using FileText = std::array<char, 4096>;

std::string_view read_thread_file(pid_t thread, const char *name, FileText &text) {
    if (thread != 0) {
        std::snprintf(text.data(), text.size(), "/proc/self/task/%d/%s", thread, name);
    } else {
        std::snprintf(text.data(), text.size(), "/proc/thread-self/%s", name);
    }
    return read_proc_text(text.data(), text);
}

} // namespace

std::optional<ThreadTimes> ThreadTimes::read(pid_t thread) {
    FileText text;
    const std::string_view times = read_thread_file(thread, "schedstat", text);
    const auto ran = number_after("", times);
    const auto delayed = number_after(" ", times);
    if (!ran || !delayed) {
        return std::nullopt;
    }
    // Reading `status` is slow enough to use up much of the caller's slice.
    rusage usage{};
    const auto sleeps = thread == 0 && getrusage(RUSAGE_THREAD, &usage) == 0
                            ? usage.ru_nvcsw
                            : number_after("\nvoluntary_ctxt_switches:\t",
                                           read_thread_file(thread, "status", text));
    if (!sleeps) {
        return std::nullopt;
    }
    return ThreadTimes{std::chrono::nanoseconds(*ran), std::chrono::nanoseconds(*delayed), *sleeps};
}

void SliceAdvisor::sample(Time now, const std::optional<ThreadTimes> &times) {
    slice_ = 0ns;
    if (times && last_ && times->sleeps > last_->sleeps) {
        const std::int64_t sleeps = times->sleeps - last_->sleeps;
        const Time burst = (times->ran - last_->ran) / sleeps;
        const Time delay = times->delayed - last_->delayed;
        if (delay / sleeps >= least_slice && delay >= (now - sampled_at_) / 20) {
            busy_until_ = now + busy_lasts;
        }
        // A slice that ends before the burst does would send the thread to the back of the queue.
        // A wide margin costs too: on Linux 6.12, three times this is no better than the default.
        if (now < busy_until_ && burst <= longest_burst) {
            slice_ = (burst / least_slice + 1) * least_slice;
        }
    }
    interval_ =
        slice_ != 0ns ? 2 * shortest_interval : std::min(2 * interval_, longest_sample_interval);
    last_ = times;
    sampled_at_ = now;
    due_at_ = now + interval_;
}

} // namespace hetsched::detail
