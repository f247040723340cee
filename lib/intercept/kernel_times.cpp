// SPDX-License-Identifier: MIT
#include "intercept/kernel_times.hpp"

#include <algorithm>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

constexpr Time least_time = 1us;
constexpr Time most_time = 1h;
/// No driver has shorter time slices, so a shorter measurement has no other process in it.
constexpr Time least_slice = 500us;
/// A program whose shapes keep changing would otherwise grow the tables for ever.
constexpr std::size_t most_entries = 16384;

std::uint64_t key_of(const Launch &launch) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    return launch.code * golden + launch.size;
}

} // namespace

std::optional<KernelTimes::Prediction> KernelTimes::predict(const Launch &launch) const {
    if (const auto same = by_size_.find(key_of(launch)); same != by_size_.end()) {
        return same->second.prediction;
    }
    const auto like = by_code_.find(launch.code);
    if (like == by_code_.end()) {
        return std::nullopt;
    }
    const auto &[size, known] = like->second;
    const double factor = std::clamp(static_cast<double>(launch.size) / static_cast<double>(size),
                                     1.0, std::chrono::duration<double>(most_time) / known.typical);
    return Prediction{scaled(known.cost, factor), scaled(known.typical, factor), false};
}

void KernelTimes::learn(const Launch &launch, Time taken, double slowdown) {
    if (by_size_.size() >= most_entries) {
        by_size_.clear();
    }
    if (by_code_.size() >= most_entries) {
        by_code_.clear();
    }
    History &history = by_size_[key_of(launch)];
    taken = std::clamp(taken, least_time, most_time);
    const Time unshared = std::max(scaled(taken, 1 / slowdown), std::min(taken, least_slice));
    if (history.count == 0) {
        history.measured.fill(taken);
        history.unshared.fill(unshared);
    }
    const std::size_t oldest = ++history.count % history.measured.size();
    history.measured.at(oldest) = taken;
    history.unshared.at(oldest) = unshared;

    // A measurement on a shared device only bounds the cost. So what was learnt at a quieter time
    // stands for as long as the bounds allow.
    auto sorted = history.unshared;
    auto measured = history.measured;
    std::ranges::sort(sorted);
    std::ranges::sort(measured);
    history.prediction = {std::clamp(history.prediction.cost, sorted[0], measured[1]), sorted[1],
                          history.count >= sorted.size()};
    by_code_[launch.code] = {std::max<std::uint64_t>(launch.size, 1), history.prediction};
}

} // namespace hetsched::intercept
