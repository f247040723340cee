// SPDX-License-Identifier: MIT
#include "command.hpp"
#include "factor.hpp"

#include <cstdio>

namespace {

constexpr const char *usage =
    "Usage: hetsched-factor NUMBER... [--on KIND,...]\n"
    "Prints the prime factors of each number, from 0 to 2^64 - 1, found by trial division.\n";

void factor_all(const examples::Invocation &invocation) {
    if (invocation.operands.empty()) {
        throw std::invalid_argument("give a number to factor; see --help");
    }
    if (invocation.operands.size() > 1 && invocation.options.has_state_file()) {
        throw std::invalid_argument(
            "a state file holds one number's progress; give one number, or leave out --state");
    }
    std::vector<std::uint64_t> numbers;
    for (const auto &operand : invocation.operands) {
        const auto number = examples::parse_number(operand);
        if (!number) {
            throw std::invalid_argument(operand + " is too large; the limit is " +
                                        std::to_string(UINT64_MAX) + " (2^64 - 1)");
        }
        numbers.push_back(*number);
    }
    for (const std::uint64_t number : numbers) {
        const auto result = examples::factor(number, invocation.options);
        invocation.show(result.report);
        std::string line = std::to_string(number) + ':';
        for (const std::uint64_t prime : result.factors) {
            line += ' ' + std::to_string(prime);
        }
        std::puts(line.c_str());
    }
}

} // namespace

int main(int argc, char **argv) {
    return examples::run_command({"hetsched-factor", usage, {}}, argc, argv, factor_all);
}
