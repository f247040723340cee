// SPDX-License-Identifier: MIT
// Runs the benchmarks, each in a process of its own with a fresh host, and reports the figures.
//
//   hetsched-bench list PLACE PREFIX        the benchmarks that would run
//   hetsched-bench run PLACE PREFIX         one line of JSON for each figure
//   hetsched-bench report PREFIX FILE       a table from those lines, and FILE as a list
//
// bench/run lists the places.
#include "bench/bench.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>
#include <iostream>

namespace hetsched::bench {
namespace {

using nlohmann::json;

std::vector<Benchmark> selected(const std::string &place, const std::string &prefix) {
    const std::map<std::string, unsigned> places{{"serve", on_serve | on_machine},
                                                 {"kernel", on_patched},
                                                 {"unpatched", on_plain},
                                                 {"kernel-7.3", on_other_kernels},
                                                 {"stock-6.12", on_other_kernels},
                                                 {"stock-7.3", on_other_kernels},
                                                 {"counted", counted},
                                                 {"counted-7.3", counted_7_3},
                                                 {"counted-stock-6.12", counted_stock},
                                                 {"counted-stock-7.3", counted_stock}};
    std::vector<Benchmark> found;
    for (const auto group : Suite::all()) {
        std::ranges::copy_if(group(), std::back_inserter(found), [&](const Benchmark &one) {
            return (one.where & places.at(place)) != 0 &&
                   (one.name.starts_with(prefix) || prefix.starts_with(one.name + '/'));
        });
    }
    return found;
}

void judge(const Figure &figure, json &row) {
    const Target::Type type = figure.target.type;
    const double value = figure.target.value;
    const auto set = [&](std::string_view relation, bool met) {
        row["target"] = fmt::format("{} {:g}", relation, value);
        row["met"] = met;
    };
    if (type == Target::ratio_at_most) {
        set("ratio <=", figure.ours / figure.baseline <= value);
    } else if (type == Target::ratio_at_least) {
        set("ratio >=", figure.ours / figure.baseline >= value);
    } else if (type == Target::at_most) {
        set("<=", figure.ours <= value);
    } else if (type == Target::at_least) {
        set(">=", figure.ours >= value);
    } else if (type == Target::within) {
        set("within", std::abs(figure.ours - figure.baseline) <= value);
    }
}

int run_one(const Benchmark &benchmark, const std::string &place) {
    const std::string suffix = benchmark.where == on_machine ? "" : '/' + place;
    const auto record = [&](const std::string &detail, const Figure &figure) {
        json row{{"name", benchmark.name + (detail.empty() ? "" : "/") + detail + suffix},
                 {"ours", figure.ours},
                 {"baseline", figure.baseline},
                 {"baseline_name", figure.baseline_name},
                 {"ratio", figure.ours / figure.baseline},
                 {"unit", figure.unit},
                 {"emulated", emulated()},
                 {"simulated", figure.simulated}};
        judge(figure, row);
        std::cout << row << std::endl;
    };
    try {
        benchmark.run(Host(place == "serve" ? Host::Kind::serve : Host::Kind::kernel), record);
    } catch (const Skip &skip) {
        std::cerr << "skipped: " << skip.what() << '\n';
    }
    return 0;
}

int run_selected(const std::string &place, const std::string &prefix) {
    int status = 0;
    for (const Benchmark &benchmark : selected(place, prefix)) {
        std::cerr << "bench: " << benchmark.name << " (" << place << ")\n";
        const support::Result result =
            Process::fork([&] { return run_one(benchmark, place); }).finish(30min);
        std::cout << result.out << std::flush;
        std::cerr << result.err;
        status = result.status != 0 ? 1 : status;
    }
    return status;
}

/// JSON has null for the result of a division by zero.
double number(const json &value) {
    return value.is_null() ? NAN : value.get<double>();
}

int report(const std::string &prefix, const std::string &file) {
    std::vector<json> rows;
    for (std::string line; std::getline(std::cin, line);) {
        if (json row = json::parse(line); row["name"].get<std::string>().starts_with(prefix)) {
            rows.push_back(std::move(row));
        }
    }
    std::ranges::sort(rows, {}, [](const json &row) { return row["name"]; });
    if (!(std::ofstream(file) << json(rows).dump(1) << std::endl)) {
        throw std::runtime_error("cannot write " + file);
    }

    const auto label = [](const json &row) {
        return row["name"].get<std::string>() + (row["emulated"] ? " *" : "") +
               (row["simulated"] ? " +" : "");
    };
    std::size_t width = 40;
    for (const json &row : rows) {
        width = std::max(width, label(row).size());
    }
    fmt::print("{:{}} {:>9} {:>9} {:5} {:20} {:>6}  {}\n", "NAME", width, "OURS", "BASELINE",
               "UNIT", "BASELINE IS", "RATIO", "TARGET");
    for (const json &row : rows) {
        fmt::print("{:{}} {:9.4g} {:9.5g} {:5} {:20} {:6.3f}  {}{}\n", label(row), width,
                   number(row["ours"]), number(row["baseline"]), row["unit"].get<std::string>(),
                   row["baseline_name"].get<std::string>(), number(row["ratio"]),
                   row.value("target", ""), row.value("met", true) ? "" : "  MISSED");
    }
    fmt::print("* under emulation; + on a simulated card. The figures are in {}.\n", file);
    return 0;
}

} // namespace
} // namespace hetsched::bench

int main(int argc, char **argv) try {
    using namespace hetsched::bench;
    const std::string command = argc == 4 ? argv[1] : "";
    if (command == "list") {
        for (const Benchmark &benchmark : selected(argv[2], argv[3])) {
            std::cout << benchmark.name << '\n';
        }
        return 0;
    }
    if (command == "run") {
        return run_selected(argv[2], argv[3]);
    }
    if (command == "report") {
        return report(argv[2], argv[3]);
    }
    std::cerr << "hetsched-bench: run it through `make bench [ONLY=PREFIX]`\n";
    return 2;
} catch (const std::exception &error) {
    std::cerr << "hetsched-bench: " << error.what() << '\n';
    return 1;
}
