// SPDX-License-Identifier: MIT
// For tests of parking through hetsched-ctl, on either host.
#pragma once

#include "cuda/memory_fixture.hpp"

#include <nlohmann/json.hpp>

namespace hetsched::test {

/// More than half a card.
inline constexpr std::uint64_t large = 600 * MiB;

/// Its destructor fails the test if the driver has lost or broken a process, or if a call of a
/// job's has got past the shim while the process was locked.
struct ParkingMachine : Machine {
    explicit ParkingMachine(const card::MemoryParameters &parameters = usual_card, int cards = 1)
        : Machine(parameters, cards), cards_(cards) {
        shorten_park_after();
    }

    ParkingMachine(const ParkingMachine &) = delete;
    ParkingMachine &operator=(const ParkingMachine &) = delete;

    ~ParkingMachine() {
        EXPECT_EQ(memory.passed(Step::restore_failed), restores_meant_to_fail);
        EXPECT_EQ(memory.passed(Step::broken), 0);
        EXPECT_EQ(memory.blocked_calls(), Words{});
    }

    /// To a host that has lost them.
    void add_units() const {
        EXPECT_EQ(host.ctl({"unit", "scan"}, programs.options()).status, 0);
        shorten_park_after();
    }

    void set(const std::string &option, const std::string &value) const {
        host.must({"unit", "set", "gpu0", option, value});
    }

    /// The job's entry in `status --json`; null if it has none.
    [[nodiscard]] nlohmann::json entry(const MemoryJob &job, const char *unit = "gpu0") const {
        const nlohmann::json lists = host.unit(unit);
        for (const char *list : {"tasks", "idle_with_memory"}) {
            for (const nlohmann::json &task : lists.at(list)) {
                if (task.at("pid") == job.pid()) {
                    return task;
                }
            }
        }
        return nullptr;
    }

    /// Waits until that field of the entry has the value.
    [[nodiscard]] testing::AssertionResult shows(const MemoryJob &job, const char *field,
                                                 const nlohmann::json &value,
                                                 const char *unit = "gpu0") const {
        nlohmann::json last;
        if (eventually(
                [&] { return !(last = entry(job, unit)).is_null() && last[field] == value; })) {
            return testing::AssertionSuccess();
        }
        return testing::AssertionFailure() << last << '\n' << job.process().err();
    }

    [[nodiscard]] bool waits_for_memory(const MemoryJob &job) const {
        return eventually([&] {
            const nlohmann::json found = entry(job);
            return !found.is_null() && found.at("memory_wanted_bytes") != 0;
        });
    }

    /// A job with buffer 1 of that size, once the host has counted it.
    [[nodiscard]] MemoryJob holder(std::uint64_t bytes, const JobPlan &plan = {}) const {
        MemoryJob job(programs, plan);
        job.must(alloc(1, bytes));
        EXPECT_TRUE(shows(job, "memory_bytes", bytes + memory.parameters().context));
        return job;
    }

    /// The same, once it is also known that it can be parked, and has been idle for long enough.
    [[nodiscard]] MemoryJob idle_holder(std::uint64_t bytes, const JobPlan &plan = {}) const {
        MemoryJob job = holder(bytes, plan);
        EXPECT_TRUE(becomes_idle(job));
        return job;
    }

    [[nodiscard]] bool becomes_idle(const MemoryJob &job) const {
        return eventually([&] {
            const nlohmann::json found = entry(job);
            return !found.is_null() && found.at("park_obstacle").is_null() &&
                   found.at("idle_ns") > 20'000'000;
        });
    }

    [[nodiscard]] Result park(const MemoryJob &job) const {
        return host.ctl({"park", std::to_string(job.pid())});
    }

    /// With no wait for `park` to see whether it stays parked.
    void park_quickly(const MemoryJob &job) const {
        host.must({"park", "--wait", "0", std::to_string(job.pid())});
        EXPECT_TRUE(shows(job, "parked", true));
    }

    /// As the driver counts them.
    [[nodiscard]] unsigned parks(const MemoryJob &job) const {
        return memory.passed(Step::checkpointed, job.pid());
    }

    unsigned restores_meant_to_fail = 0;

  private:
    void shorten_park_after() const {
        for (int card = 0; card < cards_; ++card) {
            host.must({"unit", "set", "gpu" + std::to_string(card), "--park-after", "20ms"});
        }
    }

    int cards_;
};

[[nodiscard]] inline bool says(const MemoryJob &job, std::string_view text) {
    return eventually([&] { return job.process().err().find(text) != std::string::npos; });
}

inline void expect_to_finish(MemoryJob &job) {
    EXPECT_EQ(job.ask("check").code, 0) << job.process().err();
    job.send("exit");
    const Result result = job.process().finish();
    EXPECT_EQ(result.status, 0) << result.err;
}

/// Another user's, if the test can start one.
inline JobPlan as_user(uid_t number) {
    return {.uid = geteuid() == 0 ? std::optional(first_user + number) : std::nullopt};
}

} // namespace hetsched::test
