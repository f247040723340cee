// SPDX-License-Identifier: MIT
#include "intercept/memory/sources.hpp"

namespace hetsched::intercept {

using namespace std::chrono_literals;

template <typename Call> void Sources::for_each(Call call) {
    MemoryShared &shared = footprint_.shared();
    // Either exit() or a park sees the count and waits, or this sees that it has begun.
    ++shared.in_source;
    const std::unique_ptr<MemoryShared, decltype([](MemoryShared *of) { --of->in_source; })> leaves(
        &shared);
    for (const auto *node = footprint_.sources();
         node != nullptr && !shared.exiting && !shared.parked; node = node->older) {
        call(node->source);
    }
}

bool Sources::starting() const {
    const auto *node = footprint_.sources();
    while (node != nullptr && !node->source.starting()) {
        node = node->older;
    }
    return node != nullptr;
}

void Sources::finish_starting() {
    for_each([](MemorySource &source) { source.start(true); });
}

/// A start competes with the program's own, and delays its exit. So a short program has none.
void Sources::start_when_due(Round &round) {
    constexpr Time delay = 100ms;
    constexpr Time poll_interval = 20ms;
    const Clock::time_point now = Clock::now();
    start_at_ = start_at_.value_or(now + delay);
    if (now >= *start_at_) {
        for_each([](MemorySource &source) { source.start(false); });
    }
    round.again_at(std::max(*start_at_, now + poll_interval));
}

std::optional<DeviceMemory> Sources::query() {
    std::optional<DeviceMemory> result = ask();
    if (!result && starting()) {
        finish_starting();
        result = ask();
    }
    return result;
}

std::optional<DeviceMemory> Sources::ask() {
    std::optional<DeviceMemory> result;
    for_each([&](MemorySource &source) {
        if (const auto figures = source.query()) {
            result = figures;
            answering_.insert(&source);
        }
    });
    return result;
}

void Sources::try_unanswered() {
    for_each([&](MemorySource &source) {
        if (!answering_.contains(&source) && source.query()) {
            answering_.insert(&source);
        }
    });
}

bool Sources::all_answer() const {
    std::size_t count = 0;
    for (const auto *node = footprint_.sources(); node != nullptr; node = node->older) {
        ++count;
    }
    return count == answering_.size();
}

std::optional<Bytes> Sources::measure() {
    const Footprint::Count before = footprint_.count();
    measured_at_ = before.changes != 0 ? Clock::now() : measured_at_;
    if (before.in_progress != 0) {
        return std::nullopt;
    }
    const bool early = starting();
    bool asked = false;
    bool exact = true;
    std::optional<Bytes> measured;
    for_each([&](MemorySource &source) {
        asked = true;
        measured = std::max(measured, source.measure());
        exact = exact && source.measures_exactly();
    });
    if (!asked || !footprint_.set_overhead(before, measured.value_or(0))) {
        return std::nullopt;
    }
    measured_changes_ = before.changes;
    measured_early_ = early;
    context_counted_ = measured && exact;
    return measured;
}

std::optional<Bytes> Sources::recount() {
    finish_starting();
    return refresh();
}

std::optional<Bytes> Sources::refresh() {
    for_each([](MemorySource &source) { source.recount(); });
    return measure();
}

void Sources::update(Round &round, Clock::time_point last_use, bool scheduled) {
    constexpr Time measure_interval = 100ms;
    const Clock::time_point now = Clock::now();
    // A driver may take or give back memory a little after the call that causes it.
    const bool active = now - last_use < 3s;
    try_unanswered();
    const bool at_work = !footprint_.shared().parked && !footprint_.shared().exiting;
    if (scheduled && at_work && starting() && footprint_.count().used) {
        start_when_due(round);
    }
    const auto changed = [&] {
        return footprint_.count().changes != measured_changes_ || (measured_early_ && !starting());
    };
    if (round.tick && (active || changed())) {
        refresh();
    } else if (changed() && now >= measured_at_ + measure_interval) {
        measure();
    }
    if (changed() && at_work) {
        round.again_at(measured_at_ + measure_interval);
    }
}

} // namespace hetsched::intercept
