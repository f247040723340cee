// SPDX-License-Identifier: MIT
#include "hetsched-ctl/plan/report.hpp"

#include "base/utf8.hpp"
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/common/table.hpp"
#include "plan/gantt.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <numeric>

namespace hetsched::ctl {
namespace {

constexpr std::size_t most_units_listed = 16;
constexpr std::size_t most_pieces_listed = 40;

std::string number(double value) {
    return fmt::format("{:.10g}", value);
}

std::string percent(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

std::string percent_over(double makespan, double bound) {
    return bound > 0 ? percent(makespan / bound - 1) : makespan > 0 ? "-" : percent(0);
}

std::string time_text(const PlanResult &planned) {
    return duration_text(static_cast<std::uint64_t>(planned.seconds * 1e9));
}

double mean(const std::vector<double> &values) {
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

void print_comparison(const PlanReport &report) {
    const plan::Workload &workload = report.input.workload;
    Table table({{"ALGORITHM"},
                 {"MAKESPAN", Table::right},
                 {"OVER BOUND", Table::right},
                 {"UTILISATION", Table::right},
                 {"MIGRATIONS", Table::right},
                 {"TIME", Table::right}});
    for (const PlanResult &one : report.compared) {
        const double makespan = one.schedule.makespan();
        table.add({one.algorithm, number(makespan), percent_over(makespan, report.lower_bound),
                   percent(mean(utilisation(workload, one.schedule))),
                   std::to_string(migrations(workload, one.schedule)), time_text(one)},
                  &one == &report.chosen ? Style::bold : Style::plain);
    }
    table.print();
}

void print_units(const plan::Workload &workload, const plan::Schedule &schedule) {
    std::vector<std::size_t> pieces(workload.units);
    for (const plan::Piece &piece : schedule.pieces) {
        ++pieces[piece.unit];
    }
    const std::vector<double> shares = utilisation(workload, schedule);
    Table table({{"BUSY", Table::right}, {"TASKS", Table::right}, {"UNIT"}});
    for (plan::UnitId unit = 0; unit < workload.units; ++unit) {
        table.add({percent(shares[unit]), std::to_string(pieces[unit]),
                   detail::printable_utf8(workload.unit_name(unit), 40)});
    }
    table.print();
}

// Names come last, because the table counts bytes and they need not be ASCII.
void print_pieces(const plan::Workload &workload, plan::Schedule schedule) {
    sort_by_time(schedule.pieces);
    Table table({{"START", Table::right}, {"FINISH", Table::right}, {"UNIT"}, {"TASK"}});
    for (const plan::Piece &piece : schedule.pieces) {
        std::string task = detail::printable_utf8(workload.task_name(piece.task), 60);
        if (const std::uint32_t all = workload.checkpoints_of(piece.task);
            piece.checkpoints != all) {
            task += fmt::format(" ({} to {} of {})", piece.first + 1,
                                piece.first + piece.checkpoints, all);
        }
        table.add({number(piece.start), number(piece.finish),
                   detail::printable_utf8(workload.unit_name(piece.unit), 20), task});
    }
    table.print();
}

/// A name with control characters is written in ASCII, as some of them would be left raw.
std::string json_string(std::string_view bytes) {
    const std::string text = detail::valid_utf8(bytes);
    const bool ascii_only = detail::printable_utf8(text) != text;
    return nlohmann::json(text).dump(-1, ' ', ascii_only);
}

/// The members that describe one plan.
std::string json_figures(const plan::Workload &workload, const PlanResult &planned) {
    std::string text = fmt::format(
        R"("algorithm": "{}", "makespan": {}, "seconds": {}, "utilisation": {}, "migrations": {})",
        planned.algorithm, planned.schedule.makespan(), planned.seconds,
        mean(utilisation(workload, planned.schedule)), migrations(workload, planned.schedule));
    if (!planned.device.empty()) {
        text += R"(, "device": )" + json_string(planned.device);
    }
    if (planned.iterations) {
        text += fmt::format(R"(, "seed": {}, "iterations": {})", planned.seed, *planned.iterations);
    }
    return text;
}

} // namespace

void PlanReport::print_text() const {
    const plan::Workload &workload = input.workload;
    const double makespan = chosen.schedule.makespan();
    fmt::print("workload     {}, {} and {} ({})\n", counted(workload.tasks, "task"),
               counted(workload.edges.size(), "edge"), counted(workload.units, "unit"),
               input.format);
    if (!compared.empty()) {
        fmt::print("lower bound  {}\n\n", number(lower_bound));
        print_comparison(*this);
        return;
    }
    fmt::print("algorithm    {}{}, in {}{}\n", chosen.algorithm,
               chosen.device.empty() ? "" : " on " + printable(chosen.device), time_text(chosen),
               chosen.iterations.value_or(0) == 0
                   ? ""
                   : fmt::format(" (to repeat: --seed {} --iterations {})", chosen.seed,
                                 chosen.iterations.value_or(0)));
    fmt::print("makespan     {}\n", number(makespan));
    fmt::print("lower bound  {} ({})\n", number(lower_bound),
               makespan <= lower_bound * (1 + plan::rounding)
                   ? "the plan is optimal"
                   : fmt::format("the plan is {} longer", percent_over(makespan, lower_bound)));
    fmt::print("utilisation  {}\n", percent(mean(utilisation(workload, chosen.schedule))));
    if (workload.divisible()) {
        fmt::print("migrations   {}\n", migrations(workload, chosen.schedule));
    }
    if (workload.units <= most_units_listed) {
        fmt::print("\n");
        print_units(workload, chosen.schedule);
    }
    fmt::print("\n");
    if (chosen.schedule.pieces.size() <= most_pieces_listed) {
        print_pieces(workload, chosen.schedule);
    } else {
        print_wrapped("--json lists the schedule, and --gantt FILE.svg draws it.", Style::faint);
    }
}

// Written row by row: a tree of a million pieces would take longer than planning them. fmt writes
// the numbers, because nlohmann/json would give whole ones a ".0" that shell scripts cannot
// compare.
void PlanReport::print_json() const {
    const plan::Workload &workload = input.workload;
    const auto comma = [](std::size_t index) { return index == 0 ? "" : ","; };
    fmt::print("{{{},\n \"lower_bound\": {}, \"format\": \"{}\",\n \"notes\": [",
               json_figures(workload, chosen), lower_bound, input.format);
    for (std::size_t i = 0; i < input.notes.size(); ++i) {
        fmt::print("{}\n  {}", comma(i), json_string(input.notes[i]));
    }
    if (!compared.empty()) {
        fmt::print("],\n \"compare\": [");
    }
    for (std::size_t i = 0; i < compared.size(); ++i) {
        fmt::print("{}\n  {{{}}}", comma(i), json_figures(workload, compared[i]));
    }
    fmt::print("],\n \"units\": [");
    const std::vector<double> shares = utilisation(workload, chosen.schedule);
    std::vector<std::string> units;
    for (plan::UnitId unit = 0; unit < workload.units; ++unit) {
        units.push_back(json_string(workload.unit_name(unit)));
        fmt::print("{}\n  {{\"name\": {}, \"utilisation\": {}}}", comma(unit), units.back(),
                   shares[unit]);
    }
    fmt::print("],\n \"schedule\": [");
    for (std::size_t i = 0; const plan::Piece &piece : chosen.schedule.pieces) {
        fmt::print("{}\n  {{\"task\": {}, \"unit\": {}, \"start\": {}, \"finish\": {}, "
                   "\"checkpoints\": {}}}",
                   comma(i++), json_string(workload.task_name(piece.task)), units[piece.unit],
                   piece.start, piece.finish, piece.checkpoints);
    }
    fmt::print("]}}\n");
}

std::string PlanReport::svg() const {
    const plan::Workload &workload = input.workload;
    const std::string name = file == "-" ? "standard input" : file.substr(file.rfind('/') + 1);
    plan::Chart chart = chart_of(workload, chosen.schedule, name + ": " + chosen.algorithm);
    chart.subtitle =
        fmt::format("{} on {}; makespan {}; utilisation {}; {}", counted(workload.tasks, "task"),
                    counted(workload.units, "unit"), number(chosen.schedule.makespan()),
                    percent(mean(utilisation(workload, chosen.schedule))),
                    counted(chart.arrows.size(), "migration"));
    chart.marker = {lower_bound, "lower bound, " + number(lower_bound)};
    return to_svg(chart);
}

} // namespace hetsched::ctl
