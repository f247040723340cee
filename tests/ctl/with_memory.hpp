// SPDX-License-Identifier: MIT
// Scripted processes that have a footprint, as an unmodified program has under `run`.
#pragma once

#include "client/connection.hpp"
#include "ctl/fixture.hpp"

#include <unistd.h>

#include <filesystem>

namespace hetsched::ctl::test {

inline constexpr std::uint64_t mebibyte = 1 << 20;

/// It prints "ready PID" once the host knows its memory.
struct Program {
    enum OnOrder {
        obeys,
        comes_back, ///< at once, as a busy program does
        is_lost,    ///< when it is restored
        ignores,
        exits,
    };

    std::string name = "program";
    std::uint64_t bytes = 2 * mebibyte;
    std::uint64_t want = 0; ///< what it waits for, patiently
    std::uint64_t idle_ns = 0;
    hetsched_obstacle obstacle = HETSCHED_OBSTACLE_NONE;
    OnOrder on_order = obeys;
    bool holds_grant = false;
    std::uint64_t declared = 0; ///< with `holds_grant`
    Options options{};
};

class WithMemory : public WithHost {
  protected:
    WithMemory() { add_dev({"--memory", "8M", "--slots", "2", "--hold-limit", "1h"}); }

    Process start(const Program &script = {}) {
        return started([&] { return play(script); }, script.options);
    }

    static Process started(const std::function<int()> &body, const Options &options = {}) {
        Process process = Process::fork(body, options);
        if (!process.prints("ready")) {
            throw std::runtime_error("the program did not start: " + process.err());
        }
        return process;
    }

    /// Whether the device tells the programs that it has nothing free.
    void set_full(bool full) const {
        if (full) {
            write_file(host.dir().file("full"), "");
        } else {
            std::filesystem::remove(host.dir().file("full"));
        }
    }

    /// The process's one task in `status --json`, with "list" added; null if it has none.
    [[nodiscard]] json entry(pid_t pid) const {
        const json unit = host.unit("dev");
        json found;
        for (const char *list : {"tasks", "idle_with_memory"}) {
            for (const json &task : unit.at(list)) {
                if (task.at("pid") == pid) {
                    EXPECT_EQ(found, nullptr) << "it is listed twice";
                    found = task;
                    found["list"] = list;
                }
            }
        }
        return found;
    }

    [[nodiscard]] Result order(const char *command, pid_t pid, const Options &options = {}) const {
        return host.ctl({command, std::to_string(pid)}, options);
    }

    [[nodiscard]] int play(const Program &script) const {
        const auto task = script.holds_grant ? set_up(script.name, 0, script.declared) : nullptr;
        auto wait = detail::sized<hetsched_wait>();
        if (task) {
            check(task->call(HETSCHED_ACQUIRE, &wait));
        }
        const auto footprint = set_up(script.name, HETSCHED_SETUP_FOOTPRINT, 0);
        auto state = detail::sized<hetsched_memory>();
        state.bytes = script.bytes;
        state.obstacle = script.obstacle;
        state.idle_ns = script.idle_ns;
        state.want = script.want;
        state.flags = script.want != 0 ? HETSCHED_MEMORY_PATIENT : 0;
        for (bool first = true;; first = false) {
            state.free = std::filesystem::exists(host.dir().file("full")) ? 0 : 8 * mebibyte;
            hetsched_memory answer = state;
            check(footprint->call(HETSCHED_MEMORY, &answer));
            if (first) {
                std::printf("ready %d\n", getpid());
            }
            if (answer.order != HETSCHED_ORDER_NONE && script.on_order == Program::exits) {
                return 0;
            }
            const std::uint32_t flags = state.flags;
            if (script.on_order != Program::ignores) {
                react(script, answer, state);
            }
            if (state.flags == flags) {
                usleep(2000);
                footprint->poll(std::chrono::milliseconds(100));
            }
        }
    }

  private:
    static void check(int error) {
        if (error != 0) {
            throw std::runtime_error(detail::explain(error));
        }
    }

    static std::unique_ptr<detail::Connection> set_up(const std::string &name, std::uint32_t flags,
                                                      std::uint64_t memory) {
        auto connection = detail::connect_shared(std::chrono::minutes(1)).connection;
        std::vector<hetsched_unit> units;
        check(connection ? connection->list(HETSCHED_LIST_UNITS, units) : -ECONNRESET);
        auto setup = detail::sized<hetsched_setup>();
        detail::set_text(setup.name, name);
        setup.flags = flags;
        setup.affinity[HETSCHED_KIND_CUSTOM] = 1;
        setup.units[0] = units.at(0).id;
        setup.memory = memory;
        check(connection->call(HETSCHED_SETUP, &setup));
        return connection;
    }

    static void react(const Program &script, const hetsched_memory &answer,
                      hetsched_memory &state) {
        const bool parked = (state.flags & HETSCHED_MEMORY_PARKED) != 0;
        state.failure = HETSCHED_OBSTACLE_NONE;
        if (state.flags == HETSCHED_MEMORY_PARKING) {
            state.flags = HETSCHED_MEMORY_PARKED;
        } else if (!parked && answer.order == HETSCHED_ORDER_PARK_BY_HAND) {
            state.failure = script.obstacle;
            state.flags = script.obstacle == HETSCHED_OBSTACLE_NONE ? HETSCHED_MEMORY_PARKING : 0;
        } else if ((state.flags & HETSCHED_MEMORY_TAKING) != 0) {
            state.flags = 0;
            state.want = 0;
            if (script.on_order == Program::is_lost) {
                state.bytes = 0;
                state.obstacle = HETSCHED_OBSTACLE_DRIVER;
            }
        } else if (parked && state.want != 0) {
            state.flags |= answer.room == HETSCHED_ROOM_GRANTED ? HETSCHED_MEMORY_TAKING : 0;
        } else if (parked && (answer.order == HETSCHED_ORDER_UNPARK ||
                              script.on_order == Program::comes_back)) {
            state.flags |= HETSCHED_MEMORY_PATIENT;
            state.want = state.bytes;
        }
    }
};

} // namespace hetsched::ctl::test
