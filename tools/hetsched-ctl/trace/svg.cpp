// SPDX-License-Identifier: MIT
// A recording as a Gantt chart: a lane for each slot, a colour for each task, and an arrow for each
// migration.
#include "control/format.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/trace/recording.hpp"
#include "plan/gantt.hpp"

#include <fmt/core.h>

#include <ostream>

namespace hetsched::ctl {

void hetsched_ctl_write_svg(const Recording &recording, std::ostream &to) {
    constexpr double ns_in_a_second = 1e9;
    struct Lane {
        std::size_t index = 0;
        std::int64_t busy = 0;
    };
    std::map<std::pair<std::uint32_t, std::size_t>, Lane> lanes;
    std::int64_t length = 1;
    for (const Recording::Interval &interval : recording.intervals) {
        length = std::max(length, interval.end);
        if (interval.holds) {
            lanes[{interval.unit, interval.slot}].busy += interval.end - interval.start;
        }
    }

    plan::Chart chart{.title = "Who held each unit", .time_unit = " s"};
    for (auto &[key, lane] : lanes) {
        const auto [unit, slot] = key;
        lane.index = chart.lanes.size();
        chart.lanes.push_back({recording.unit_name(unit) +
                                   (lanes.contains({unit, 1}) ? '/' + std::to_string(slot) : ""),
                               fmt::format("{}%", 100 * lane.busy / length)});
    }

    struct Latest {
        std::size_t bar;
        std::uint32_t unit;
        std::size_t colour;
    };
    std::map<std::uint64_t, Latest> latest; // by task
    for (const Recording::Interval &interval : recording.intervals) {
        if (!interval.holds) {
            continue;
        }
        const std::size_t bar = chart.bars.size();
        Latest &last = latest.try_emplace(interval.task, Latest{bar, interval.unit, latest.size()})
                           .first->second;
        if (last.unit != interval.unit) {
            chart.arrows.push_back({last.bar, bar});
        }
        last = {bar, interval.unit, last.colour};
        chart.bars.push_back({.lane = lanes[{interval.unit, interval.slot}].index,
                              .start = static_cast<double>(interval.start) / ns_in_a_second,
                              .finish = static_cast<double>(interval.end) / ns_in_a_second,
                              .label = recording.tasks.at(interval.task).name,
                              .colour = last.colour});
    }
    chart.subtitle =
        fmt::format("{}, {}, {}", counted(latest.size(), "task"),
                    counted(chart.bars.size(), "grant"), counted(chart.arrows.size(), "migration"));
    to << plan::to_svg(chart);
}

} // namespace hetsched::ctl
