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

std::optional<DeviceMemory> Sources::query() {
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
    bool asked = false;
    std::optional<Bytes> measured;
    for_each([&](MemorySource &source) {
        asked = true;
        measured = std::max(measured, source.measure());
    });
    if (!asked || !footprint_.set_overhead(before, measured.value_or(0))) {
        return std::nullopt;
    }
    measured_changes_ = before.changes;
    context_counted_ = measured.has_value();
    return measured;
}

std::optional<Bytes> Sources::recount() {
    for_each([](MemorySource &source) { source.recount(); });
    return measure();
}

void Sources::update(Round &round, Clock::time_point last_use) {
    constexpr Time measure_interval = 100ms;
    const Clock::time_point now = Clock::now();
    // A driver may take or give back memory a little after the call that causes it.
    const bool active = now - last_use < 3s;
    try_unanswered();
    const auto changed = [&] { return footprint_.count().changes != measured_changes_; };
    if (round.tick && (active || changed())) {
        recount();
    } else if (changed() && now >= measured_at_ + measure_interval) {
        measure();
    }
    if (changed() && !footprint_.shared().parked && !footprint_.shared().exiting) {
        round.again_at(measured_at_ + measure_interval);
    }
}

} // namespace hetsched::intercept
