// SPDX-License-Identifier: MIT
#include "hetsched-ctl/run/reservation.hpp"

#include "base/fd.hpp"
#include "control/proc.hpp"
#include "hetsched-ctl/run/process.hpp"

#include <fmt/core.h>

#include <fcntl.h>

#include <chrono>
#include <thread>

namespace hetsched::ctl {
namespace {

constexpr std::string_view chooser_name = "run --on: choosing";
constexpr std::chrono::seconds longest_choice{2};
constexpr std::chrono::milliseconds choice_interval{5};
constexpr std::chrono::minutes longest_reservation{1};
constexpr std::chrono::milliseconds reservation_interval{100};

std::string reservation_name(std::uint32_t unit) {
    return fmt::format("run --on: unit {}", unit);
}

/// Returns the task's id, or zero if the host refuses.
std::uint64_t make_idle_task(detail::Connection &host, std::string_view name) {
    auto setup = detail::sized<hetsched_setup>();
    detail::set_text(setup.name, name);
    setup.affinity[HETSCHED_KIND_CUDA] = 1;
    return host.call(HETSCHED_SETUP, &setup) == 0 ? setup.id : 0;
}

/// Empty if the host has gone.
std::vector<hetsched_task> list_tasks(detail::Connection &host) {
    std::vector<hetsched_task> tasks;
    return host.list(HETSCHED_LIST_TASKS, tasks) == 0 ? tasks : std::vector<hetsched_task>();
}

/// The process that holds a reservation. It closes its output once that is in place.
int hold_reservation(pid_t program, std::uint32_t unit) {
    const auto host = detail::connect_shared().connection;
    if (!host || make_idle_task(*host, reservation_name(unit)) == 0) {
        return 1;
    }
    close(STDOUT_FILENO);
    const auto has_arrived = [&](const hetsched_task &task) {
        return task.unit == unit && descends_from(task.pid, program);
    };
    const auto deadline = std::chrono::steady_clock::now() + longest_reservation;
    while (!program_ends_within(reservation_interval) &&
           std::chrono::steady_clock::now() < deadline &&
           std::ranges::none_of(list_tasks(*host), has_arrived)) {
    }
    return 0;
}

} // namespace

// Ids rise, so they order those who choose as the tickets of a bakery do.
void wait_for_turn_to_choose(detail::Connection &host) {
    const std::uint64_t ticket = make_idle_task(host, chooser_name);
    for (const hetsched_task &earlier : list_tasks(host)) {
        if (earlier.id >= ticket || detail::text(earlier.name) != chooser_name) {
            continue;
        }
        const auto deadline = std::chrono::steady_clock::now() + longest_choice;
        while (std::ranges::count(list_tasks(host), earlier.id, &hetsched_task::id) != 0 &&
               std::chrono::steady_clock::now() < deadline) {
            std::this_thread::sleep_for(choice_interval);
        }
    }
}

void reserve_unit(std::uint32_t unit) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        return;
    }
    const Fd in_place(ends[0]);
    start_companion("hetsched-place", Fd(ends[1]),
                    [unit](pid_t program) { return hold_reservation(program, unit); });
    for (char none = 0; read(in_place.get(), &none, 1) < 0 && errno == EINTR;) {
    }
}

std::vector<std::uint32_t> reservations(const std::vector<hetsched_task> &tasks,
                                        std::uint32_t unit) {
    const std::string name = reservation_name(unit);
    std::vector<std::uint32_t> uids;
    for (const hetsched_task &task : tasks) {
        if (detail::text(task.name) == name) {
            uids.push_back(task.uid);
        }
    }
    return uids;
}

} // namespace hetsched::ctl
