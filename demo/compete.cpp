// SPDX-License-Identifier: MIT
// Shares asked and got.
#include "scenarios.hpp"

#include "hetsched-ctl/common/command.hpp"

#include <unistd.h>

#include <map>

namespace hetsched::demo {
namespace {

using namespace std::chrono_literals;

constexpr uid_t nobody = 65534;

struct Party {
    std::string name;
    double weight;
    unsigned processes;
    support::Options options;
    std::vector<const Job *> jobs{};
};

/// With the kernel's weight for each level.
Party niced(int level) {
    const std::map<int, double> weights{{0, 1024}, {3, 526}, {5, 335}, {6, 272}};
    return {fmt::format("nice {}", level), weights.at(level), 1, {.nice = level}};
}

/// The parties on one unit. It measures only while every one of their jobs holds or waits.
class Contest {
  public:
    Contest(std::string unit, std::vector<Party> parties)
        : unit_(std::move(unit)), parties_(std::move(parties)) {
        for (const Party &party : parties_) {
            total_weight_ += party.weight;
        }
    }

    /// The searches would take hours, so none can end before a slow starter has joined.
    void start(Jobs &jobs) {
        constexpr double endless = 3e15;
        for (Party &party : parties_) {
            while (party.jobs.size() < party.processes) {
                party.jobs.push_back(&jobs.start(Program::md5, endless, unit_, party.options));
            }
        }
    }

    [[nodiscard]] Seconds period() const { return last_.time - first_.time; }

    [[nodiscard]] std::vector<const Job *> jobs() const {
        std::vector<const Job *> all;
        for (const Party &party : parties_) {
            all.insert(all.end(), party.jobs.begin(), party.jobs.end());
        }
        return all;
    }

    void observe(const ctl::Snapshot &snapshot) {
        std::map<pid_t, hetsched_task> active;
        for (const ctl::UnitView &view : snapshot.units) {
            for (const auto *tasks : {&view.holders, &view.waiters}) {
                for (const hetsched_task &task : *tasks) {
                    active[task.pid] = task;
                }
            }
        }
        Sample sample{Clock::now(), {}};
        for (const Party &party : parties_) {
            double &held = sample.held.emplace_back();
            for (const Job *job : party.jobs) {
                // A job's first grants include loading its code, in one step that cannot yield.
                const auto found = active.find(job->process.pid());
                if (found == active.end() || found->second.switches < 4) {
                    return;
                }
                held += static_cast<double>(found->second.runtime_ns);
            }
        }
        if (first_.held.empty()) {
            first_ = sample;
        }
        last_ = sample;
    }

    [[nodiscard]] std::vector<Share> shares() const {
        std::vector<double> held(parties_.size());
        double total = 0;
        for (std::size_t i = 0; i < last_.held.size(); ++i) {
            total += held[i] = last_.held[i] - first_.held[i];
        }
        std::vector<Share> result;
        result.reserve(parties_.size());
        for (std::size_t i = 0; i < parties_.size(); ++i) {
            result.push_back({unit_, parties_[i].name, parties_[i].weight / total_weight_,
                              total > 0 ? held[i] / total : 0, period()});
        }
        return result;
    }

    [[nodiscard]] std::string progress() const {
        std::string asked;
        std::string got;
        for (const Share &share : shares()) {
            const char *separator = asked.empty() ? "" : " : ";
            asked += fmt::format("{}{:.1f}", separator, 100 * share.asked);
            got += fmt::format("{}{:.1f}", separator, 100 * share.got);
        }
        return fmt::format("  {:<8} asked {:<19} {}", unit_, asked,
                           period() == 0s ? "starting" : "got so far " + got);
    }

  private:
    struct Sample {
        Clock::time_point time;
        std::vector<double> held; ///< by each party, in all
    };

    std::string unit_;
    std::vector<Party> parties_;
    double total_weight_ = 0;
    Sample first_;
    Sample last_;
};

} // namespace

std::vector<Share> compete(Stage &stage, Jobs &jobs) {
    const bool as_users = geteuid() == 0 && jobs.can_run_as(nobody);
    std::vector<Party> on_cpu{niced(0), niced(5)};
    if (as_users) {
        stage.host().must({"weight", "--user", "0", "200"});
        on_cpu = {{"root, weight 200, 1 process", 200, 1, {}},
                  {"nobody, weight 100, 3 processes", HETSCHED_DEFAULT_WEIGHT, 3, {.uid = nobody}}};
    }
    stage.host().must({"unit", "set", "cpu", "--slots", "1"});
    stage.announce(fmt::format("1 of 3, fair shares: {} on cpu; nice 0, 3 and 6 on {}",
                               as_users ? "two users" : "nice 0 and 5", stage.device()));

    const Seconds length = stage.emulated() ? 15s : 10s;
    std::array contests{Contest("cpu", on_cpu),
                        Contest(stage.device(), {niced(0), niced(3), niced(6)})};
    for (Contest &contest : contests) {
        contest.start(jobs);
    }

    for (; contests[0].period() < length || contests[1].period() < length; stage.pause()) {
        const ctl::Snapshot snapshot = stage.snapshot();
        std::vector<std::string> notes;
        for (Contest &contest : contests) {
            contest.observe(snapshot);
            notes.push_back(contest.progress());
            for (const Job *job : contest.jobs()) {
                if (!job->process.running()) {
                    jobs.await(*job);
                    ctl::fail("an endless search found '{}'", job->process.out());
                }
            }
        }
        stage.show(snapshot, notes);
    }

    std::vector<Share> shares;
    for (const Contest &contest : contests) {
        for (const Job *job : contest.jobs()) {
            jobs.cancel(*job);
        }
        std::ranges::copy(contest.shares(), std::back_inserter(shares));
    }
    stage.host().must({"weight", "--user", "0", "--forget"});
    return shares;
}

} // namespace hetsched::demo
