// SPDX-License-Identifier: MIT
// The threads form a circular list. At a barrier each work-item switches straight to the next, and
// the last one to the worker, which checks that all stopped at the same barrier. Kernels have no
// destructors, so the threads are abandoned without unwinding once the box is done.
#include "portable/cpu/user_threads.hpp"

#include <hetsched/portable.hpp>

#include <boost/context/detail/fcontext.hpp>
#include <sanitizer/asan_interface.h>

#include <algorithm>

namespace hetsched::portable {

bool has_user_threads() {
    return true;
}

namespace detail {
namespace {

// Boost's public `fiber` class would allocate a stack for each thread, unwind it at the end, and
// add its header to each kernel's build. So this file calls make_fcontext() and jump_fcontext(), on
// which `fiber` is built.
namespace context = boost::context::detail;

static_assert(sizeof(context::transfer_t) == sizeof(Thread::Transfer));

/// kernel-flags limits a kernel's frame to 32 KiB. The rest is for the C library and for signal
/// handlers.
constexpr std::size_t stack_bytes = std::size_t{64} * 1024;

/// Each stack starts this much further into its page than the last, to use other cache sets.
constexpr std::size_t stagger = std::size_t{3} * 64;
constexpr std::size_t cache_way = 4096;

/// The distance between stacks. An odd number of pages spreads them over the TLB's sets too.
std::size_t stride() {
    const std::size_t page = Pages::page_size();
    return (((stack_bytes + cache_way + page - 1) / page + 1) | 1) * page;
}

template <typename To, typename From> To as(From *function) {
    return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

} // namespace

UserThreads::~UserThreads() {
    unpoison_stacks();
}

/// Clears the red zones that AddressSanitizer left in frames that never returned.
void UserThreads::unpoison_stacks() {
    ASAN_UNPOISON_MEMORY_REGION(stacks_.bytes().data(), stacks_.bytes().size());
}

void UserThreads::reserve(std::size_t items) {
    unpoison_stacks();
    if (stacks_.bytes().size() < items * stride()) {
        Pages larger(items * stride());
        for (std::size_t i = 0; guarded_ && i < items; ++i) {
            larger.guard(i * stride());
        }
        stacks_ = std::move(larger);
    }
    threads_.resize(items + 1);
}

void UserThreads::start(const Code &code, const Call &call) {
    const unsigned *size = call.local;
    const unsigned items = size[0] * size[1] * size[2];
    reserve(items);
    const std::size_t apart = stride();
    for (unsigned i = 0; i <= items; ++i) {
        threads_[i] = {.context = nullptr,
                       .next = &threads_[i == items ? 0 : i + 1],
                       .jump = as<decltype(Thread::jump)>(context::jump_fcontext),
                       .site = 0,
                       .id = {static_cast<int>(i % size[0]),
                              static_cast<int>(i / size[0] % size[1]),
                              static_cast<int>(i / size[0] / size[1])},
                       .call = &call,
                       .group = group_};
    }
    for (unsigned i = 0; i < items; ++i) {
        std::byte *top = stacks_.bytes().data() + (i + 1) * apart - i * stagger % cache_way;
        threads_[i].context = context::make_fcontext(
            top, stack_bytes, as<void (*)(context::transfer_t)>(code.thread));
    }
}

Stop UserThreads::run_group() {
    const auto items = std::span(threads_).first(threads_.size() - 1);
    for (;;) {
        threads_.back().pass();
        const int site = items.front().site;
        const auto other =
            std::ranges::find_if(items, [&](const Thread &item) { return item.site != site; });
        if (other != items.end()) {
            return {std::min(site, other->site),
                    std::max(site, other->site),
                    {group_[0], group_[1], group_[2]}};
        }
        if (site == 0) {
            return {};
        }
    }
}

Stop UserThreads::run(const Code &code, const Call &call, const Box &box) {
    start(code, call);
    const auto within = [&](int d) { return group_[d] - box.first[d] < box.count[d]; };
    for (group_[2] = box.first[2]; within(2); ++group_[2]) {
        for (group_[1] = box.first[1]; within(1); ++group_[1]) {
            for (group_[0] = box.first[0]; within(0); ++group_[0]) {
                if (const Stop stop = run_group(); stop.highest != 0) {
                    return stop;
                }
            }
        }
    }
    return {};
}

} // namespace detail
} // namespace hetsched::portable
