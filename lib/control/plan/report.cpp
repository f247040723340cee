// SPDX-License-Identifier: MIT
#include "control/plan/report.hpp"

#include "base/utf8.hpp"
#include "control/format.hpp"
#include "plan/gantt.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <numeric>

namespace hetsched::ctl {
namespace {

/// A name with control characters is written in ASCII, as some of them would be left raw.
std::string json_string(std::string_view bytes) {
    const std::string text = detail::valid_utf8(bytes);
    const bool ascii_only = detail::printable_utf8(text) != text;
    return nlohmann::json(text).dump(-1, ' ', ascii_only);
}

/// The members that describe one plan.
std::string json_figures(const PlanReport &report, const PlanResult &planned) {
    std::string text = fmt::format(
        R"("algorithm": "{}", "makespan": {}, "seconds": {}, "utilisation": {}, "migrations": {})",
        planned.algorithm, planned.schedule.makespan(), planned.seconds,
        report.utilisation_of(planned), migrations(report.input.workload, planned.schedule));
    if (!planned.device.empty()) {
        text += R"(, "device": )" + json_string(planned.device);
    }
    if (planned.iterations) {
        text += fmt::format(R"(, "seed": {}, "iterations": {})", planned.seed, *planned.iterations);
    }
    return text;
}

} // namespace

std::string plan_time_text(double time) {
    return fmt::format("{:.10g}", time);
}

std::string plan_share_text(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

double PlanReport::utilisation_of(const PlanResult &result) const {
    const std::vector<double> shares = utilisation(input.workload, result.schedule);
    return std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(shares.size());
}

// Written row by row: a tree of a million pieces would take longer than planning them. fmt writes
// the numbers, because nlohmann/json would give whole ones a ".0" that shell scripts cannot
// compare.
void PlanReport::write_json(const std::function<void(std::string_view)> &write) const {
    const plan::Workload &workload = input.workload;
    const auto comma = [](std::size_t index) { return index == 0 ? "" : ","; };
    write(fmt::format("{{{},\n \"lower_bound\": {}, \"format\": \"{}\",\n \"notes\": [",
                      json_figures(*this, chosen()), lower_bound, input.format));
    for (std::size_t i = 0; i < input.notes.size(); ++i) {
        write(fmt::format("{}\n  {}", comma(i), json_string(input.notes[i])));
    }
    if (!compared().empty()) {
        write("],\n \"compare\": [");
    }
    for (std::size_t i = 0; i < compared().size(); ++i) {
        write(fmt::format("{}\n  {{{}}}", comma(i), json_figures(*this, compared()[i])));
    }
    write("],\n \"units\": [");
    const std::vector<double> shares = utilisation(workload, chosen().schedule);
    std::vector<std::string> units;
    for (plan::UnitId unit = 0; unit < workload.units; ++unit) {
        units.push_back(json_string(workload.unit_name(unit)));
        write(fmt::format("{}\n  {{\"name\": {}, \"utilisation\": {}}}", comma(unit), units.back(),
                          shares[unit]));
    }
    write("],\n \"schedule\": [");
    for (std::size_t i = 0; const plan::Piece &piece : chosen().schedule.pieces) {
        write(fmt::format("{}\n  {{\"task\": {}, \"unit\": {}, \"start\": {}, \"finish\": {}, "
                          "\"checkpoints\": {}}}",
                          comma(i++), json_string(workload.task_name(piece.task)),
                          units[piece.unit], piece.start, piece.finish, piece.checkpoints));
    }
    write("]}\n");
}

std::string PlanReport::svg() const {
    const plan::Workload &workload = input.workload;
    const std::string name = file == "-" ? "standard input" : file.substr(file.rfind('/') + 1);
    plan::Chart chart = chart_of(workload, chosen().schedule, name + ": " + chosen().algorithm);
    chart.subtitle = fmt::format(
        "{} on {}; makespan {}; utilisation {}; {}", counted(workload.tasks, "task"),
        counted(workload.units, "unit"), plan_time_text(chosen().schedule.makespan()),
        plan_share_text(utilisation_of(chosen())), counted(chart.arrows.size(), "migration"));
    chart.marker = {lower_bound, "lower bound, " + plan_time_text(lower_bound)};
    return to_svg(chart);
}

} // namespace hetsched::ctl
