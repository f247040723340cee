// SPDX-License-Identifier: MIT
// Each NAME.py in this folder is the benchmark python/NAME, unless NAME begins with an underscore.
// It runs with the tests' packages, a host with no units, and hetsched-ctl on its PATH. It gives
// its figures to _figures.report().
#include "bench/bench.hpp"

#include <nlohmann/json.hpp>

#include <filesystem>
#include <sstream>

namespace hetsched::bench {
namespace {

std::filesystem::path in_build_folder(const std::string &path) {
    return std::filesystem::path(support::program("../" + path)).lexically_normal();
}

Figure figure_from_script(const nlohmann::json &row) {
    Figure figure{row.at("ours"), row.at("baseline"), row.at("baseline_name"), row.at("unit")};
    if (const auto &ratio = row.at("ratio_at_most"); !ratio.is_null()) {
        figure.target = {Target::ratio_at_most, ratio};
    } else if (const auto &most = row.at("at_most"); !most.is_null()) {
        figure.target = {Target::at_most, most};
    }
    return figure;
}

void run_python_script(const std::filesystem::path &script, const Record &record) {
    if (!exists(in_build_folder("python/hetsched"))) {
        throw Skip("the Python package is not built here");
    }
    const char *path = std::getenv("PATH");
    const support::Options options{
        .env = {{"PATH", in_build_folder("bin").string() + ':' + (path != nullptr ? path : "")},
                {"PYTHONPATH", in_build_folder("python")},
                {"PYTHONPYCACHEPREFIX", in_build_folder("obj/pycache")}}};
    const support::Result result = support::run(
        {in_build_folder("tests/python-environment/bin/python"), script}, options, 20min);
    // A script that was warned may have run unscheduled, and so measured nothing.
    if (result.status != 0 || !result.err.empty()) {
        throw std::runtime_error(script.string() + " ended with status " +
                                 std::to_string(result.status) + ": " + result.err);
    }
    std::istringstream lines(result.out);
    for (std::string line; std::getline(lines, line);) {
        const auto row = nlohmann::json::parse(line);
        record(row.at("detail"), figure_from_script(row));
    }
}

const Suite python_scripts([] {
    std::vector<Benchmark> found;
    std::error_code absent; // as in a guest
    for (const auto &entry :
         std::filesystem::directory_iterator(in_build_folder("bench/python"), absent)) {
        const std::string name = entry.path().stem();
        if (entry.path().extension() == ".py" && !name.starts_with('_')) {
            found.push_back({"python/" + name, on_serve,
                             [script = entry.path()](const Host &, const Record &record) {
                                 run_python_script(script, record);
                             }});
        }
    }
    std::ranges::sort(found, {}, &Benchmark::name);
    return found;
});

} // namespace
} // namespace hetsched::bench
