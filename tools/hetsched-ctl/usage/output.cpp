// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/output.hpp"

#include "base/utf8.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/common/table.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace hetsched::ctl::usage {
namespace {

struct Measure {
    Counter counter;
    const char *key;
    double per_unit; ///< of the counter, in the key's unit
};

constexpr std::array<Measure, counter_count> measures{{
    {device_ns, "device_seconds", 1e9},
    {outsider_ns, "outsider_seconds", 1e9},
    {wait_ns, "wait_seconds", 1e9},
    {memory_wait_ns, "memory_wait_seconds", 1e9},
    {memory_mib_ms, "memory_gib_seconds", 1024e3},
}};

/// To six decimals.
double value_of(const Row &row, const Measure &measure) {
    return std::round(row.amounts[measure.counter] / measure.per_unit * 1e6) / 1e6;
}

/// A field of CSV that a spreadsheet takes for text. Quotes do not stop a formula, but a leading
/// apostrophe does. A tab or a CR, which could hide one, is spelled out as other controls are.
std::string csv_text(std::string_view bytes) {
    const std::string text = detail::printable_utf8(bytes);
    std::string field = text.find_first_of("=+-@' ") == 0 ? "\"'" : "\"";
    for (const char byte : text) {
        field.append(byte == '"' ? 2 : 1, byte);
    }
    return field + '"';
}

/// "1.50s", "12.00m", "8760.25h".
std::string table_time(double ns) {
    const double seconds = ns / 1e9;
    if (ns == 0) {
        return "-";
    }
    return seconds < 100    ? fmt::format("{:.2f}s", seconds)
           : seconds < 6000 ? fmt::format("{:.2f}m", seconds / 60)
                            : fmt::format("{:.2f}h", seconds / 3600);
}

std::vector<std::string> table_cells(const Row &row, Grouping by) {
    const double gib_hours = row.amounts[memory_mib_ms] / 1024 / 3.6e6;
    std::vector<std::string> cells;
    if (by.user) {
        cells.push_back(printable(row.user));
    }
    if (by.unit) {
        cells.push_back(printable(row.unit));
    }
    for (const Counter counter : {device_ns, outsider_ns, wait_ns, memory_wait_ns}) {
        cells.push_back(table_time(row.amounts[counter]));
    }
    cells.push_back(gib_hours == 0 ? "-" : fmt::format("{:.2f}", gib_hours));
    if (by.cgroup) {
        cells.push_back(row.cgroup.empty() ? "(others)" : printable(row.cgroup));
    }
    return cells;
}

} // namespace

void print_table(const std::vector<Row> &rows, Grouping by) {
    std::vector<Table::Column> columns;
    if (by.user) {
        columns.push_back({"USER"});
    }
    if (by.unit) {
        columns.push_back({"UNIT"});
    }
    for (const char *title : {"DEVICE", "OUTSIDE", "WAITING", "MEMORY-WAIT", "GIB-HOURS"}) {
        columns.push_back({title, Table::right});
    }
    // It is last and never cut, since the end of a path is what tells jobs apart.
    if (by.cgroup) {
        columns.push_back({"CGROUP"});
    }
    Table table(std::move(columns));
    Row total;
    for (const Row &row : rows) {
        table.add(table_cells(row, by));
        std::ranges::transform(total.amounts, row.amounts, total.amounts.begin(), std::plus());
    }
    if (rows.size() > 1) {
        std::vector<std::string> cells = table_cells(total, by);
        if (by.cgroup) {
            cells.back().clear();
        }
        (by.user || by.unit ? cells.front() : cells.back()) = "(total)";
        table.add(std::move(cells), Style::bold);
    }
    table.print();
}

void print_json(const std::vector<Row> &rows, Grouping by) {
    const char *separator = "";
    fmt::print("[");
    for (const Row &row : rows) {
        nlohmann::ordered_json object;
        if (by.user) {
            object["uid"] = row.uid;
            object["user"] = detail::valid_utf8(row.user);
        }
        if (by.cgroup) {
            object["cgroup"] = detail::valid_utf8(row.cgroup);
        }
        if (by.unit) {
            object["unit"] = detail::valid_utf8(row.unit);
        }
        for (const Measure &measure : measures) {
            object[measure.key] = value_of(row, measure);
        }
        fmt::print("{}\n  {}", std::exchange(separator, ","), object.dump(-1, ' ', true));
    }
    fmt::print("{}]\n", rows.empty() ? "" : "\n");
}

void print_csv(const std::vector<Row> &rows, Grouping by) {
    std::string line = fmt::format("{}{}{}", by.user ? "uid,user," : "", by.cgroup ? "cgroup," : "",
                                   by.unit ? "unit," : "");
    const auto print_line = [&] {
        line.pop_back();
        fmt::print("{}\r\n", std::exchange(line, ""));
    };
    for (const Measure &measure : measures) {
        line.append(measure.key).push_back(',');
    }
    print_line();
    for (const Row &row : rows) {
        line += by.user ? fmt::format("{},{},", row.uid, csv_text(row.user)) : "";
        line += by.cgroup ? csv_text(row.cgroup) + ',' : "";
        line += by.unit ? csv_text(row.unit) + ',' : "";
        for (const Measure &measure : measures) {
            line += fmt::format("{:.6f},", value_of(row, measure));
        }
        print_line();
    }
}

} // namespace hetsched::ctl::usage
