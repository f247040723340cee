// SPDX-License-Identifier: MIT
// Part 1: parties with unequal weights compete, and their shares are measured.
#include "scenarios.hpp"

#include "control/errors.hpp"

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

/// One process at a nice level, with the weight that the kernel gives that level.
Party party_with_nice(int level) {
    const std::map<int, double> weights{{0, 1024}, {3, 526}, {5, 335}, {6, 272}};
    return {fmt::format("nice {}", level), weights.at(level), 1, {.nice = level}};
}

/// Measures the parties' shares of one unit, counting only while all their jobs hold or wait.
class ShareTrial {
  public:
    ShareTrial(std::string unit, std::vector<Party> parties)
        : unit_(std::move(unit)), parties_(std::move(parties)) {
        for (const Party &party : parties_) {
            total_weight_ += party.weight;
        }
    }

    /// Starts searches that would take hours, so that none ends before the slowest has started.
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
        std::vector<double> held; ///< each party's total time holding the unit
    };

    std::string unit_;
    std::vector<Party> parties_;
    double total_weight_ = 0;
    Sample first_;
    Sample last_;
};

} // namespace

std::vector<Share> compete(DemoHost &host, Jobs &jobs) {
    const bool as_users = geteuid() == 0 && jobs.can_run_as(nobody);
    std::vector<Party> on_cpu{party_with_nice(0), party_with_nice(5)};
    if (as_users) {
        host.control().must({"weight", "--user", "0", "200"});
        on_cpu = {{"root, weight 200, 1 process", 200, 1, {}},
                  {"nobody, weight 100, 3 processes", HETSCHED_DEFAULT_WEIGHT, 3, {.uid = nobody}}};
    }
    host.control().must({"unit", "set", "cpu", "--slots", "1"});
    host.begin_part(fmt::format("1 of 3, fair shares: {} on cpu; nice 0, 3 and 6 on {}",
                                as_users ? "two users" : "nice 0 and 5", host.device()));

    const Seconds length = host.emulated() ? 15s : 10s;
    std::array trials{
        ShareTrial("cpu", on_cpu),
        ShareTrial(host.device(), {party_with_nice(0), party_with_nice(3), party_with_nice(6)})};
    for (ShareTrial &trial : trials) {
        trial.start(jobs);
    }

    for (; trials[0].period() < length || trials[1].period() < length; host.pause()) {
        const ctl::Snapshot snapshot = host.snapshot();
        std::vector<std::string> notes;
        for (ShareTrial &trial : trials) {
            trial.observe(snapshot);
            notes.push_back(trial.progress());
            for (const Job *job : trial.jobs()) {
                if (!job->process.running()) {
                    jobs.await(*job);
                    ctl::fail("an endless search found '{}'", job->process.out());
                }
            }
        }
        host.show(snapshot, notes);
    }

    std::vector<Share> shares;
    for (const ShareTrial &trial : trials) {
        for (const Job *job : trial.jobs()) {
            jobs.cancel(*job);
        }
        std::ranges::copy(trial.shares(), std::back_inserter(shares));
    }
    host.control().must({"weight", "--user", "0", "--forget"});
    return shares;
}

} // namespace hetsched::demo
