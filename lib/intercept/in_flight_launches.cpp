// SPDX-License-Identifier: MIT
#include "intercept/in_flight_launches.hpp"

#include <algorithm>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

constexpr Time least_cost = 1us;
constexpr Time most_cost = 1h;

Time scaled(Time time, double factor) {
    const auto product = std::chrono::duration<double, std::nano>(time) * factor;
    return product < most_cost ? std::max(std::chrono::duration_cast<Time>(product), least_cost)
                               : most_cost;
}

} // namespace

std::size_t Costs::slot(std::uint64_t code, std::uint64_t size) {
    constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
    return ((code * golden + size) * golden) >> (64 - bits);
}

std::optional<Time> Costs::predict(const Launch &launch) const {
    const Entry &same = by_size_[slot(launch.code, launch.size)];
    if (same.code == launch.code && same.size == launch.size) {
        return same.cost;
    }
    const Entry &like = by_code_[slot(launch.code, 0)];
    if (like.code != launch.code || like.size == 0) {
        return std::nullopt;
    }
    return scaled(like.cost,
                  std::max(1.0, static_cast<double>(launch.size) / static_cast<double>(like.size)));
}

void Costs::learn(const Launch &launch, Time taken) {
    Entry &same = by_size_[slot(launch.code, launch.size)];
    const bool known = same.code == launch.code && same.size == launch.size;
    same = {launch.code, launch.size, known ? (same.cost + taken) / 2 : taken};
    by_code_[slot(launch.code, 0)] = same;
}

Time InFlightLaunches::add(Launch launch, std::unique_ptr<Work> work, Time unknown,
                           Clock::time_point now) {
    launch.size = std::max<std::uint64_t>(launch.size, 1);
    const Time cost = costs_.predict(launch).value_or(unknown);
    items_.push_back({launch, cost, now, std::move(work)});
    load_ += cost;
    return cost;
}

void InFlightLaunches::retire(std::size_t count, Clock::time_point now,
                              std::vector<std::unique_ptr<Work>> &out) {
    const auto end = items_.begin() + static_cast<std::ptrdiff_t>(count);
    Time predicted{};
    Clock::time_point began = now;
    bool overtaking = false;
    for (auto item = items_.begin(); item != end; ++item) {
        if (item->done) {
            predicted += item->cost;
            overtaking = overtaking || !item->overdue;
            began = std::min(began, std::max(item->since, progress_));
        }
    }
    if (predicted == 0ns) {
        return;
    }
    // Launches that are found done together share the time as they were predicted to.
    const double factor = std::chrono::duration<double>(now - began) / predicted;
    for (auto item = items_.begin(); item != end; ++item) {
        if (item->done) {
            costs_.learn(item->launch, scaled(item->cost, factor));
            out.push_back(std::move(item->work));
            lasting_ -= item->lasting ? 1 : 0;
        } else if (overtaking && item->overdue && !item->lasting) {
            item->lasting = true;
            ++lasting_;
            load_ -= item->cost - least_cost;
            item->cost = least_cost;
        }
    }
    items_.erase(std::remove_if(items_.begin(), end, [](const Item &item) { return item.done; }),
                 end);
    load_ -= predicted;
    progress_ = now;
}

void InFlightLaunches::give_up(Clock::time_point now) {
    for (Item &item : items_) {
        item.overdue = true;
    }
    // So work that needed a later launch is learnt as short, and does not fill the window again.
    restart(now);
}

std::size_t InFlightLaunches::excess(Time load, std::size_t count, std::size_t least) const {
    std::size_t ended = 0;
    std::size_t others = size() - lasting_;
    for (Time left = load_; others > least && (left > load || others > count); ++ended) {
        left -= items_[ended].cost;
        others -= items_[ended].lasting ? 0 : 1;
    }
    return ended;
}

Clock::time_point InFlightLaunches::due(std::size_t count) const {
    Clock::time_point time = progress();
    for (std::size_t i = 0; i < std::min(count, size()); ++i) {
        time += items_[i].cost;
    }
    return time;
}

Clock::time_point InFlightLaunches::progress() const {
    return items_.empty() ? progress_ : std::max(progress_, items_.front().since);
}

} // namespace hetsched::intercept
