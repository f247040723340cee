// SPDX-License-Identifier: MIT
#include "plan/batch/parallel_for.hpp"

#include "base/cores.hpp"

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

namespace hetsched::plan::batch {
namespace {

using namespace std::chrono_literals;

/// Beyond this, the planners wait for memory and not for cores.
constexpr unsigned most_threads = 8;

/// Longer than the gap between two steps' loops, so that a helper is rarely woken by the kernel.
constexpr auto spin_time = 200us;

/// The ticket that tells helpers to exit: a count of 0, with room for late helpers to add to it.
constexpr std::uint64_t stop_ticket = 1U << 31;

bool has_items(std::uint64_t ticket) {
    return static_cast<std::uint32_t>(ticket) < ticket >> 32;
}

bool is_stop_ticket(std::uint64_t ticket) {
    return ticket >> 31 == 1;
}

} // namespace

ParallelFor::~ParallelFor() {
    ticket_.store(stop_ticket);
    ticket_.notify_all();
    for (std::thread &helper : helpers_) {
        helper.join();
    }
}

void ParallelFor::start_helpers() {
    started_ = true;
    const unsigned cores = detail::usable_cores();
    try {
        for (unsigned i = 1; i < std::min(cores, most_threads); ++i) {
            helpers_.emplace_back([this] { run_helper(); });
        }
    } catch (const std::system_error &) {
        // At the limit on threads, fewer will do.
    }
}

void ParallelFor::take_items() {
    while (has_items(ticket_.load(std::memory_order_relaxed))) {
        const std::uint64_t ticket = ticket_.fetch_add(1, std::memory_order_acquire);
        if (!has_items(ticket)) {
            return;
        }
        try {
            (*body_)(static_cast<std::uint32_t>(ticket));
        } catch (...) {
            const std::lock_guard guard(failure_lock_);
            failure_ = std::current_exception();
        }
        finished_.fetch_add(1, std::memory_order_release);
    }
}

void ParallelFor::run_helper() {
    auto last_busy = std::chrono::steady_clock::now();
    for (;;) {
        const std::uint64_t ticket = ticket_.load(std::memory_order_relaxed);
        if (is_stop_ticket(ticket)) {
            return;
        }
        if (has_items(ticket)) {
            take_items();
            last_busy = std::chrono::steady_clock::now();
        } else if (std::chrono::steady_clock::now() - last_busy < spin_time) {
            std::this_thread::yield();
        } else {
            ticket_.wait(ticket);
        }
    }
}

void ParallelFor::for_each(std::size_t count, const std::function<void(std::size_t)> &body) {
    if (!started_) {
        start_helpers();
    }
    body_ = &body;
    finished_.store(0, std::memory_order_relaxed);
    ticket_.store(std::uint64_t{count} << 32);
    ticket_.notify_all();
    take_items();
    for (unsigned tries = 0; finished_.load(std::memory_order_acquire) != count; ++tries) {
        if (tries > 10000) {
            std::this_thread::yield();
        }
    }
    if (failure_) {
        std::rethrow_exception(std::exchange(failure_, nullptr));
    }
}

} // namespace hetsched::plan::batch
