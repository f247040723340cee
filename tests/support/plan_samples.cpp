// SPDX-License-Identifier: MIT
#include "support/plan_samples.hpp"

#include "plan/random.hpp"
#include "plan/read.hpp"

#include <unistd.h>

#include <fstream>
#include <numeric>
#include <sstream>

namespace hetsched::plan::samples {

bool have_public_data() {
    return access(public_data, R_OK) == 0;
}

std::vector<Listed> listed(const std::string &folder) {
    const std::string path = public_data + folder + '/';
    std::ifstream table(path + "expected.csv");
    std::string line;
    if (!std::getline(table, line)) {
        throw std::runtime_error("cannot read " + path + "expected.csv");
    }
    const bool has_processors = line.starts_with("file,processors");
    std::vector<Listed> rows;
    while (std::getline(table, line)) {
        std::ranges::replace(line, ',', ' ');
        std::istringstream fields(line);
        Listed &row = rows.emplace_back();
        fields >> row.file;
        Platform platform;
        if (has_processors) {
            fields >> platform.processors.emplace();
        }
        for (double answer = 0; fields >> answer;) {
            row.answers.push_back(answer);
        }
        row.workload = read_workload_file(path + row.file, platform).workload;
    }
    return rows;
}

std::vector<Listed> papers() {
    const auto paper = [](const std::string &name, double heft, double other) {
        return Listed{name,
                      read_workload_file(public_data + ("papers/" + name) + ".json").workload,
                      {heft, other}};
    };
    return {paper("heft_2002", 80, 86), paper("peft_2014", 133, 122)};
}

Workload awkward_graph(std::uint64_t seed) {
    Random random(seed);
    const bool whole = random.one_in(2);
    const bool divisible = !random.one_in(3);
    const bool alike = random.one_in(4);
    const auto time = [&](std::uint32_t most) -> double {
        return random.one_in(8) ? 0 : whole ? random.below(most + 1) : random.between(0, most);
    };
    Workload workload;
    workload.units = 1 + random.below(5);
    const std::size_t tasks = 1 + random.below(30);
    while (workload.tasks < tasks) {
        std::vector<Cost> costs(workload.units);
        const UnitId sure = random.below(workload.units);
        for (UnitId unit = 0; unit < workload.units; ++unit) {
            if (unit == sure || !random.one_in(4)) {
                costs[unit] = {divisible ? time(2) : 0, time(40), divisible ? time(2) : 0};
            }
        }
        if (alike) {
            std::ranges::fill(costs, Cost(costs[sure]));
        }
        workload.add_task(costs, divisible ? 1 + random.below(random.one_in(2) ? 4 : 500) : 1);
    }
    std::vector<TaskId> order(tasks);
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 1; i < tasks; ++i) {
        std::swap(order[i], order[random.below(i + 1)]);
    }
    const std::uint32_t longest_transfer = random.below(3) * 20;
    for (std::size_t tries = random.below(4) * tasks; tries > 0; --tries) {
        const std::uint32_t a = random.below(tasks);
        if (const std::uint32_t b = random.below(tasks); a < b) {
            workload.edges.push_back({order[a], order[b], time(longest_transfer)});
        }
    }
    return workload;
}

Workload large_graph(std::size_t tasks, std::size_t units, std::size_t window) {
    Random random(1);
    Workload workload;
    workload.tasks = tasks;
    workload.units = units;
    workload.compute.reserve(tasks * units);
    for (TaskId task = 0; task < tasks; ++task) {
        const double size = random.between(1, 100);
        for (UnitId unit = 0; unit < units; ++unit) {
            workload.compute.push_back(size * random.between(0.5, 2));
        }
        for (std::uint32_t inputs = 1 + random.below(3); task > 0 && inputs > 0; --inputs) {
            workload.edges.push_back({task - 1 - random.below(std::min<std::size_t>(task, window)),
                                      task, random.between(0, 50)});
        }
    }
    return workload;
}

} // namespace hetsched::plan::samples
