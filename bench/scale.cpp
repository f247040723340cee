// SPDX-License-Identifier: MIT
// Many tasks, many units, and many processes starting at once.
#include "rig.hpp"
#include "support/simulated_host.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <deque>
#include <future>

namespace hetsched::bench {
namespace {

/// The class alone, with a made-up clock: ten users' tasks take turns on the first unit.
class Queue {
  public:
    Queue(unsigned waiting, unsigned units) {
        for (unsigned i = 0; i < units; ++i) {
            const unsigned kind = i == 0 ? HETSCHED_KIND_CUSTOM : HETSCHED_KIND_CUDA;
            const u32 id = sim_.add_unit({.kind = kind});
            unit_ = i == 0 ? sim_.unit(id) : unit_;
        }
        for (unsigned i = 1; i < units; ++i) {
            sim_.wait(sim_.open({}, {{{HETSCHED_KIND_CUDA, 1}}}), HETSCHED_ACQUIRE);
        }
        for (unsigned i = 0; i <= waiting; ++i) {
            sim_.wait(sim_.open({.uid = i % 10}), HETSCHED_ACQUIRE);
        }
    }

    /// For each change of holder, with the ticks that lead to it.
    double nanoseconds() {
        constexpr u64 decisions = 20'000;
        const u64 last = unit_->usage.grants + decisions;
        const Time start = now();
        while (unit_->usage.grants < last) {
            sim_.run(10ms);
            hs_task *holder = container_of(unit_->holders.next, hs_task, state_node);
            sim_.wait(static_cast<sim::Task &>(*holder), HETSCHED_CHECKPOINT);
        }
        return (now() - start) / one_ns / decisions;
    }

  private:
    sim::Sim sim_;
    hs_unit *unit_ = nullptr;
};

void decision(const Host & /*host*/, const Record &record) {
    std::array<Queue, 3> queues{Queue(10, 1), Queue(10'000, 1), Queue(10, 64)};
    std::array<std::vector<double>, 3> samples;
    for (int round = 0; round < 15; ++round) {
        for (std::size_t i = 0; i < queues.size(); ++i) {
            samples.at(i).push_back(queues.at(i).nanoseconds());
        }
    }
    const double small = percentile(samples[0], 50);
    record("10000-tasks",
           {percentile(samples[1], 50), small, "10 tasks", "ns", {Target::ratio_at_most, 3}});
    record("64-units", {percentile(samples[2], 50), small, "1 unit", "ns"});
}

/// How much `serve` grows for each task that holds a grant. Most of it is the flag's page.
void memory(const Host &host, const Record &record) {
    constexpr unsigned count = 200;
    add_unit(host, {"--slots", std::to_string(count)});
    const auto resident = [&] {
        const std::string status =
            support::read_file("/proc/" + std::to_string(host.serve().pid()) + "/status");
        return 1024 * std::stod(status.substr(status.find("VmRSS:") + std::strlen("VmRSS:")));
    };

    // One thread may wait for only one grant, but can hand it on.
    std::deque<Grant> grants;
    const auto add_task = [&] {
        std::async(std::launch::async, [&] { grants.emplace_back(); }).get();
    };
    add_task();
    const double before = resident();
    while (grants.size() < count) {
        add_task();
    }
    const double page = getpagesize();
    record("process", {(resident() - before) / (count - 1), page, "one page", "B"});
    record("class", {sizeof(hs_task), page, "one page", "B"});
}

/// From the start signal until the last of them has had the unit.
double seconds_for_all(unsigned count, const std::function<void()> &first_call) {
    std::array<int, 2> gate{};
    if (pipe(gate.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), "pipe");
    }
    struct Board {
        std::atomic<unsigned> ready, served;
        std::atomic<Time> last;
    };
    const Shared<Board> board;
    std::deque<Process> children;
    for (unsigned i = 0; i < count; ++i) {
        children.push_back(Process::fork([&] {
            char nothing = 0;
            close(gate[1]);
            ++board->ready;
            const ssize_t got = read(gate[0], &nothing, 1);
            first_call();
            if (++board->served == count) {
                board->last = now();
            }
            return static_cast<int>(got);
        }));
    }
    const bool ready = support::eventually([&] { return board->ready == count; });
    const Time start = now();
    close(gate[0]);
    close(gate[1]);
    std::ranges::for_each(children, must_finish);
    if (!ready) {
        throw std::runtime_error("the processes did not start");
    }
    return (board->last.load() - start) / one_s;
}

void starts(const Host &host, const Record &record) {
    add_unit(host);
    const double ours = seconds_for_all(300, [] { const Grant grant; });
    record("300", {ours, seconds_for_all(300, [] {}), "only waking", "s",
                   host.is_kernel() ? Target{} : Target{Target::at_most, 2}});
}

std::vector<Benchmark> benchmarks() {
    return {{"scale/decision", on_serve, decision},
            {"scale/memory", on_serve, memory},
            {"scale/starts", on_both_hosts, starts}};
}

const Suite suite(benchmarks);

} // namespace
} // namespace hetsched::bench
