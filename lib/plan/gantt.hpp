// SPDX-License-Identifier: MIT
// Timelines as SVG: any bars in lanes, and a schedule as such a chart.
#pragma once

#include "plan/schedule.hpp"

#include <optional>

namespace hetsched::plan {

/// A Gantt chart. Its strings are plain text; what is not printable UTF-8 is spelled out.
struct Chart {
    struct Bar {
        std::size_t lane;
        double start;
        double finish;
        std::string label;
        std::size_t colour = 0; ///< bars with the same number look alike
        double lead = 0;        ///< overhead at its start, which is shaded
        double tail = 0;        ///< and at its end
    };

    /// From the end of one bar to the start of another.
    struct Arrow {
        std::size_t from;
        std::size_t to;
    };

    struct Lane {
        std::string name;
        std::string remark{}; ///< at its right end
    };

    struct Marker {
        double time;
        std::string label;
    };

    std::string title;
    std::string subtitle{};
    std::string time_unit{}; ///< after each number on the axis
    std::vector<Lane> lanes{};
    std::vector<Bar> bars{}; ///< in order of time within each lane
    std::vector<Arrow> arrows{};
    std::optional<Marker> marker{};
    std::string shade_means = "init and fini";
    std::string arrow_means = "migration";
};

/// Time runs from 0. Bars too thin to see are merged, so the size of the result is bounded.
std::string to_svg(const Chart &chart);

/// For a plan of the whole workload.
Chart chart_of(const Workload &workload, const Schedule &schedule, std::string title);

} // namespace hetsched::plan
