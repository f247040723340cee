// SPDX-License-Identifier: MIT
// Runs the examples on a host with the CPU, two PoCL devices and, given a toolkit, two cards.
#pragma once

#include "support/cuda_double.hpp"
#include "support/examples.hpp"

namespace hetsched::test {

struct WithACard : Examples {
    WithACard() {
        if (cuda::missing().empty()) {
            for (const auto &item : cuda::double_environment(2)) {
                options.env[item.substr(0, item.find('='))] = item.substr(item.find('=') + 1);
            }
            EXPECT_EQ(host.ctl({"unit", "scan"}, options).status, 0);
        }
    }

    /// The output of a run that moves between units of the two kinds after every step.
    std::string migrating(const std::string &one, const std::string &other,
                          const std::string &program, support::Words words) const {
        words.insert(words.end(), {"--on", one + ',' + other, "--force-migration", "--stats"});
        const auto result = run(program, words);
        for (const auto &kind : {one, other}) {
            EXPECT_THAT(result.err, testing::HasSubstr("unit " + (kind == "cuda" ? "gpu" : kind)));
        }
        EXPECT_GE(migrations(result), 4);
        return result.out;
    }

    /// The sides are no multiples of a block's.
    [[nodiscard]] support::Words heat(const std::string &picture) const {
        return {"--size", "131x70", "--steps", "90", "--output", host.dir().file(picture)};
    }

    [[nodiscard]] std::string heat_on(const std::string &kind) const {
        auto words = heat(kind + ".png");
        words.push_back("--on=" + kind);
        const auto result = run("heat", words);
        EXPECT_EQ(result.status, 0) << result.err;
        return result.out;
    }

    void expect_same_heat(const std::string &one, const std::string &other) const {
        const auto expected = heat_on("cpu");
        EXPECT_EQ(heat_on(one), expected);
        EXPECT_EQ(migrating(one, other, "heat", heat("moved.png")), expected);
        EXPECT_EQ(support::read_file(host.dir().file("moved.png")),
                  support::read_file(host.dir().file("cpu.png")));
    }
};

} // namespace hetsched::test
