// SPDX-License-Identifier: MIT
#include "command.hpp"
#include "heat_picture.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cinttypes>
#include <cstdio>
#include <numeric>

namespace {

constexpr const char *usage =
    "Usage: hetsched-heat [--size N] [--steps N] [--output FILE] [--on KIND,...]\n"
    "Solves the heat equation on a plate under a moving torch, and draws the plate. Prints the\n"
    "mean temperature, and a checksum of the cells that is the same on every kind of unit.\n";

const std::vector<examples::CommandOption> own_options{
    {"--size", "N", "cells along a side, or WIDTHxHEIGHT; up to 16384 (default: 1024)"},
    {"--steps", "N", "steps in time (default: 4000)"},
    {"--output", "FILE", "the picture, as PNG (default: heat.png)"},
};

/// Saturates, so that a side which overflows is still refused as too long.
std::uint32_t parse_side(const std::string &text) {
    return std::min<std::uint64_t>(examples::parse_number(text).value_or(UINT32_MAX), UINT32_MAX);
}

void solve(const examples::Invocation &invocation) {
    if (!invocation.operands.empty()) {
        throw std::invalid_argument('"' + invocation.operands[0] +
                                    "\" belongs to no option; see --help");
    }
    const auto &values = invocation.values;
    examples::HeatProblem problem;
    if (values.contains("--size")) {
        const std::string &size = values.at("--size");
        problem.width = parse_side(size.substr(0, size.find('x')));
        problem.height = parse_side(size.substr(size.find('x') + 1)); // all of it, with no x
    }
    if (values.contains("--steps")) {
        const auto steps = examples::parse_number(values.at("--steps"));
        if (!steps) {
            throw std::invalid_argument(values.at("--steps") +
                                        " steps are too many; the limit is 2^64 - 1");
        }
        problem.sweeps = *steps;
    }
    const std::string output = values.contains("--output") ? values.at("--output") : "heat.png";
    examples::heat::check_writable(output);

    const auto [cells, report] = examples::solve_heat(problem, invocation.options);
    invocation.show(report);
    examples::heat::write_picture(output, problem, cells);
    std::printf(
        "%" PRIu32 "x%" PRIu32 " after %" PRIu64 " steps: mean %.3f, checksum %016" PRIx64 "\n",
        problem.width, problem.height, problem.sweeps,
        std::accumulate(cells.begin(), cells.end(), 0.0) / static_cast<double>(cells.size()),
        XXH64(cells.data(), std::span(cells).size_bytes(), 0));
}

} // namespace

int main(int argc, char **argv) {
    return examples::run_command({"hetsched-heat", usage, own_options}, argc, argv, solve);
}
