// SPDX-License-Identifier: MIT
// A barrier jumps straight to the next work-item, and the last one to the worker, which checks that
// all have stopped at the same place. Kernels have no destructors, so a thread is simply left where
// it is when its box is done.
#include "portable/cpu/ring.hpp"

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

// The class `fiber` would add a stack's allocation to each thread and an unwinding to its end, and
// its header to each kernel's build. These two functions are what it is made of.
namespace context = boost::context::detail;

static_assert(sizeof(context::transfer_t) == sizeof(Thread::Transfer));

/// The build allows a kernel 32 KiB. The rest is for the C library and for signal handlers.
constexpr std::size_t stack_bytes = std::size_t{64} * 1024;

/// Each stack starts this much further into its page than the last, to use other cache sets.
constexpr std::size_t stagger = std::size_t{3} * 64;
constexpr std::size_t cache_way = 4096;

/// An odd number of pages spreads the stacks over the TLB's sets too.
std::size_t stride() {
    const std::size_t page = Pages::page_size();
    return (((stack_bytes + cache_way + page - 1) / page + 1) | 1) * page;
}

template <typename To, typename From> To as(From *function) {
    return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

} // namespace

Ring::~Ring() {
    clean_stacks();
}

/// Frames that never returned have left their red zones behind.
void Ring::clean_stacks() {
    ASAN_UNPOISON_MEMORY_REGION(stacks_.bytes().data(), stacks_.bytes().size());
}

void Ring::reserve(std::size_t items) {
    clean_stacks();
    if (stacks_.bytes().size() < items * stride()) {
        Pages larger(items * stride());
        for (std::size_t i = 0; guarded_ && i < items; ++i) {
            larger.guard(i * stride());
        }
        stacks_ = std::move(larger);
    }
    threads_.resize(items + 1);
}

void Ring::start(const Code &code, const Call &call) {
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

Stop Ring::run_group() {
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

Stop Ring::run(const Code &code, const Call &call, const Box &box) {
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
