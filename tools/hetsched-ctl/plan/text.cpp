// SPDX-License-Identifier: MIT
#include "hetsched-ctl/plan/text.hpp"

#include "base/utf8.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/common/table.hpp"

#include <fmt/core.h>

namespace hetsched::ctl {
namespace {

constexpr std::size_t most_units_listed = 16;
constexpr std::size_t most_pieces_listed = 40;

std::string percent_over(double makespan, double bound) {
    return bound > 0      ? plan_share_text(makespan / bound - 1)
           : makespan > 0 ? "-"
                          : plan_share_text(0);
}

std::string time_text(const PlanResult &planned) {
    return duration_text(static_cast<std::uint64_t>(planned.seconds * 1e9));
}

void print_comparison(const PlanReport &report) {
    const plan::Workload &workload = report.input.workload;
    Table table({{"ALGORITHM"},
                 {"MAKESPAN", Table::right},
                 {"OVER BOUND", Table::right},
                 {"UTILISATION", Table::right},
                 {"MIGRATIONS", Table::right},
                 {"TIME", Table::right}});
    for (const PlanResult &one : report.compared()) {
        const double makespan = one.schedule.makespan();
        table.add({one.algorithm, plan_time_text(makespan),
                   percent_over(makespan, report.lower_bound),
                   plan_share_text(report.utilisation_of(one)),
                   std::to_string(migrations(workload, one.schedule)), time_text(one)},
                  &one == &report.chosen() ? Style::bold : Style::plain);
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
        table.add({plan_share_text(shares[unit]), std::to_string(pieces[unit]),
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
        table.add({plan_time_text(piece.start), plan_time_text(piece.finish),
                   detail::printable_utf8(workload.unit_name(piece.unit), 20), task});
    }
    table.print();
}

} // namespace

void print_plan(const PlanReport &report) {
    const plan::Workload &workload = report.input.workload;
    const PlanResult &chosen = report.chosen();
    const double lower_bound = report.lower_bound;
    const double makespan = chosen.schedule.makespan();
    fmt::print("workload     {}, {} and {} ({})\n", counted(workload.tasks, "task"),
               counted(workload.edges.size(), "edge"), counted(workload.units, "unit"),
               report.input.format);
    if (report.compares) {
        fmt::print("lower bound  {}\n\n", plan_time_text(lower_bound));
        print_comparison(report);
        return;
    }
    fmt::print("algorithm    {}{}, in {}{}\n", chosen.algorithm,
               chosen.device.empty() ? "" : " on " + printable(chosen.device), time_text(chosen),
               chosen.iterations.value_or(0) == 0
                   ? ""
                   : fmt::format(" (to repeat: --seed {} --iterations {})", chosen.seed,
                                 chosen.iterations.value_or(0)));
    fmt::print("makespan     {}\n", plan_time_text(makespan));
    fmt::print("lower bound  {} ({})\n", plan_time_text(lower_bound),
               makespan <= lower_bound * (1 + plan::rounding)
                   ? "the plan is optimal"
                   : fmt::format("the plan is {} longer", percent_over(makespan, lower_bound)));
    fmt::print("utilisation  {}\n", plan_share_text(report.utilisation_of(chosen)));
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

} // namespace hetsched::ctl
