// SPDX-License-Identifier: MIT
// Library tasks of two users, whose steps differ in length. A step sleeps, as one on a device does.
#include "bench/sharing/contest.hpp"

#include <atomic>

namespace hetsched::bench {
namespace {

struct Sleeper {
    Time step;
    Time pause{}; ///< without the grant, after each step; zero for a checkpoint instead
};

struct Tally {
    Time begin, end;
    std::array<std::atomic<Time::rep>, 2> worked;
};

void sleep_in_steps(const Sleeper &sleeper, const Shared<Tally> &tally, unsigned user) {
    for (std::optional<Grant> grant; now() < tally->end;) {
        if (grant) {
            grant->checkpoint();
        } else {
            grant.emplace();
        }
        const Time start = now();
        std::this_thread::sleep_for(std::min(sleeper.step, tally->end - start));
        const Time counted = std::min(now(), tally->end) - std::max(start, tally->begin);
        tally->worked.at(user) += std::max(counted, Time{}).count();
        if (sleeper.pause != Time{}) {
            grant.reset();
            std::this_thread::sleep_for(sleeper.pause);
        }
    }
}

/// Each user's part of the slots' time, in percent. Each has a thread for every slot.
std::array<double, 2> slot_time(const Host &host, unsigned slots,
                                const std::array<Sleeper, 2> &sleepers) {
    add_unit(host, {"--slots", std::to_string(slots)});
    const Shared<Tally> tally;
    tally->begin = now() + 1s;
    tally->end = tally->begin + window(4s);
    std::vector<Process> users;
    for (const unsigned user : {0, 1}) {
        const auto work = [&] {
            std::vector<std::jthread> threads;
            while (threads.size() < slots) {
                threads.emplace_back([&] { sleep_in_steps(sleepers.at(user), tally, user); });
            }
            return 0;
        };
        users.push_back(Process::fork(work, as_user(user)));
    }
    std::ranges::for_each(users, must_finish);
    const double percent = (tally->end - tally->begin) * slots / one_ns / 100;
    return {static_cast<double>(tally->worked[0]) / percent,
            static_cast<double>(tally->worked[1]) / percent};
}

void several_slots(unsigned slots, const Host &host, const Record &record) {
    const auto [brief, lengthy] = slot_time(host, slots, {{{4ms}, {100ms}}});
    record("", {100 * brief / (brief + lengthy), 50, "share asked", "%", {Target::within, 3}});
    record("busy", {brief + lengthy, 100, "always busy", "%"});
}

/// It asks for 57% of the unit. At equal weights it is due half, and with the greatest weight all.
void pausing_task(bool with_priority, bool with_weight, const Host &host, const Record &record) {
    if (with_priority) {
        host.must({"priority", "--user", std::to_string(uid_of(0)), "70%"});
    }
    if (with_weight) {
        host.must({"weight", "--user", std::to_string(uid_of(0)), "10000"});
    }
    const double due = with_weight ? 100.0 * 4 / 7 : 50;
    const auto [pausing, other] = slot_time(host, 1, {{{4ms, 3ms}, {200ms}}});
    record("", {pausing, due, "fair share", "%",
                with_priority ? Target{Target::ratio_at_least, 0.8} : Target{}});
    record("other", {other, 100 - due, "fair share", "%"});
}

std::vector<Benchmark> task_benchmarks() {
    std::vector<Benchmark> list{
        {"sharing/pauses/task-priority", on_both_hosts, std::bind_front(pausing_task, true, false)},
        {"sharing/pauses/task-weighted", on_both_hosts, std::bind_front(pausing_task, true, true)},
        {"sharing/pauses/task-plain", on_both_hosts, std::bind_front(pausing_task, false, false)}};
    for (const unsigned slots : {1, 2, 8, 64}) {
        list.push_back({(slots < 10 ? "sharing/slots/0" : "sharing/slots/") + std::to_string(slots),
                        on_both_hosts, std::bind_front(several_slots, slots)});
    }
    return list;
}

const Suite task_suite(task_benchmarks);

} // namespace
} // namespace hetsched::bench
