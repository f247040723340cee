// SPDX-License-Identifier: MIT
// The watcher's duty: sample each unit, find its outsiders, charge them, and apply the policy.
#include "base/abi.hpp"
#include "control/status/standing.hpp"
#include "hetsched-ctl/common/sleep.hpp"
#include "hetsched-ctl/outsiders/drm_source.hpp"
#include "hetsched-ctl/outsiders/estimate.hpp"
#include "hetsched-ctl/outsiders/nvml_source.hpp"
#include "hetsched-ctl/outsiders/suspect.hpp"
#include "hetsched-ctl/outsiders/throttle.hpp"

#include <set>

namespace hetsched::ctl {
namespace outsiders {
namespace {

using namespace std::chrono_literals;

constexpr Time idle_interval = 2s;
constexpr Time interval = 1s;
constexpr Time active_interval = 250ms;

class OutsiderWatch {
  public:
    explicit OutsiderWatch(const Connect &connect) : connect_(connect) {}

    /// Returns the time until the next round.
    Time run_round(const std::stop_token &stop) {
        if (!ask_host([&](Host &host) { update_units(host); })) {
            return idle_interval;
        }
        Samples samples = take_samples(stop);
        in_use_ =
            std::ranges::any_of(samples, [](const auto &one) { return !one.second.users.empty(); });
        Tasks tasks;
        if (in_use_ && !ask_host([&](Host &host) { tasks = list_tasks(host); })) {
            return interval;
        }
        const Time pause = meet_outsiders(samples, tasks);
        // A host that has just started is about to be given its units.
        return units_.empty() && Clock::now() - started_ < 3s ? active_interval : pause;
    }

  private:
    struct Unit : WatchedUnit {
        Estimator estimator{};
        std::map<pid_t, Suspect> suspects{};
    };

    struct Tasks {
        std::vector<unsigned> pids; ///< those of footprints too
        std::set<pid_t> busy; ///< those that have asked for a watched unit since the last round
    };

    /// A process may be on several units.
    struct Tracked {
        std::shared_ptr<const ProcessHandle> process;
        std::optional<Throttle> throttle{};
        double run_fraction = 1;
    };

    /// If the host is absent or lost, every process is let go and all is forgotten.
    template <typename Question> bool ask_host(Question question) {
        try {
            if (host_ || (host_ = connect_())) {
                question(*host_);
                // An open connection keeps the module loaded.
                if (host_->is_kernel() && !in_use_) {
                    host_.reset();
                }
                return true;
            }
        } catch (const std::runtime_error &) {
            host_.reset();
        }
        processes_.clear();
        units_.clear();
        nvml_.end_child();
        return false;
    }

    /// While scheduling is off there are none.
    void update_units(Host &host) {
        const hetsched_info info = host.info();
        auto before = std::exchange(units_, {});
        if ((info.features & HETSCHED_FEATURE_OUTSIDERS) == 0 ||
            (info.state & HETSCHED_HOST_OFF) != 0) {
            return;
        }
        for (const hetsched_unit &unit : host.units()) {
            const std::string identity(detail::text(unit.identity));
            if (identity.starts_with("uuid:") || identity.starts_with("pci:")) {
                const auto known = before.find(identity);
                const bool is_same = known != before.end() && known->second.unit.id == unit.id;
                units_
                    .emplace(identity,
                             is_same ? std::move(known->second) : Unit{{unit, Clock::now()}})
                    .first->second.unit = unit;
            }
        }
    }

    // A task on one card excuses use of all, since it may copy to the others.
    Tasks list_tasks(Host &host) {
        Tasks tasks;
        const auto before = std::exchange(task_progress_, {});
        for (const hetsched_task &task : host.tasks()) {
            tasks.pids.push_back(task.pid);
            const std::uint64_t progress = task_progress_[task.id] =
                task.runtime_ns + task.switches;
            const auto last = before.find(task.id);
            if ((task.state != HETSCHED_STATE_IDLE || last == before.end() ||
                 last->second != progress) &&
                std::ranges::any_of(
                    units_, [&](const auto &one) { return one.second.unit.id == task.unit; })) {
                tasks.busy.insert(task.pid);
            }
        }
        for (const hetsched_footprint &footprint : host.footprints()) {
            tasks.pids.push_back(footprint.pid);
        }
        return tasks;
    }

    /// Nothing for a process that is to be left alone whatever it does.
    static std::optional<Excuse> excuse_of(Standing standing, bool has_busy_task) {
        switch (standing) {
        case Standing::outsider:
            return Excuse::none;
        case Standing::helper:
            return Excuse::helper;
        case Standing::scheduled:
            return has_busy_task ? Excuse::busy_tasks : Excuse::idle_tasks;
        default:
            return std::nullopt;
        }
    }

    Samples take_samples(const std::stop_token &stop) {
        std::vector<std::string> identities;
        identities.reserve(units_.size());
        for (const auto &[identity, unit] : units_) {
            identities.push_back(identity);
        }
        Samples samples = nvml_.sample(identities, stop);
        std::erase_if(identities, [&](const std::string &identity) {
            return !identity.starts_with("pci:") || samples.contains(identity);
        });
        samples.merge(drm_.sample(identities, Clock::now()));
        return samples;
    }

    void update_suspects(Unit &unit, Sample &sample, const Tasks &tasks, Clock::time_point now) {
        const std::vector<DeviceUser> measured = sample.users;
        unit.estimator.divide(
            sample,
            [&](pid_t pid) {
                const auto found = processes_.find(pid);
                return found != processes_.end() ? found->second.run_fraction : 1;
            },
            now);

        const std::vector<Standing> standings = classify(sample, tasks.pids);
        auto before = std::exchange(unit.suspects, {});
        for (std::size_t i = 0; i < standings.size(); ++i) {
            const pid_t pid = measured[i].pid;
            const auto excuse = excuse_of(standings[i], tasks.busy.contains(pid));
            if (!excuse) {
                continue;
            }
            if (const auto known = before.find(pid);
                known != before.end() && known->second.process().exists()) {
                unit.suspects.insert(before.extract(known));
            } else if (const auto process = track(pid); process->exists()) {
                unit.suspects.try_emplace(pid, process, now);
            } else {
                continue;
            }
            unit.suspects.at(pid).observe(sample.users[i], sample.window, !measured[i].busy,
                                          *excuse, now);
        }
        for (auto &[pid, gone] : before) {
            gone.settle();
        }
    }

    std::shared_ptr<const ProcessHandle> track(pid_t pid) {
        Tracked &tracked = processes_[pid];
        if (!tracked.process || !tracked.process->exists()) {
            tracked.throttle.reset();
            tracked.process = std::make_shared<const ProcessHandle>(pid);
        }
        return tracked.process;
    }

    Time meet_outsiders(Samples &samples, const Tasks &tasks) {
        const Clock::time_point now = Clock::now();
        Time pause = in_use_ ? interval : idle_interval;
        std::map<pid_t, double> run_fractions;
        for (auto &[identity, unit] : units_) {
            update_suspects(unit, samples[identity], tasks, now);
            for (auto &[pid, suspect] : unit.suspects) {
                suspect.charge(connect_, unit, now);
            }
            for (auto &[pid, suspect] : unit.suspects) {
                double &least = run_fractions.try_emplace(pid, 1).first->second;
                least = std::min(least, suspect.enforce(unit, now));
                if (suspect.is_active(now)) {
                    const bool reports = unit.unit.outsiders == HETSCHED_OUTSIDERS_REPORT;
                    pause = std::min(pause, reports ? 2 * active_interval : active_interval);
                }
            }
        }

        std::erase_if(processes_,
                      [&](const auto &one) { return !run_fractions.contains(one.first); });
        for (auto &[pid, tracked] : processes_) {
            tracked.run_fraction = run_fractions.at(pid);
            if (tracked.throttle) {
                tracked.throttle->set(tracked.run_fraction);
            } else if (tracked.run_fraction < 1) {
                tracked.throttle.emplace(*tracked.process, tracked.run_fraction);
            }
        }
        return pause;
    }

    const Connect &connect_;
    Clock::time_point started_ = Clock::now();
    std::optional<Host> host_;
    bool in_use_ = false; ///< some process was on a unit in the last round
    NvmlSource nvml_;
    DrmSource drm_;
    std::map<std::string, Unit> units_; ///< by identity
    std::map<pid_t, Tracked> processes_;
    std::map<std::uint64_t, std::uint64_t> task_progress_; ///< by id
};

} // namespace
} // namespace outsiders

void watch_outsiders(const Connect &connect, const std::stop_token &stop) {
    outsiders::OutsiderWatch watch(connect);
    while (!stop.stop_requested()) {
        sleep_unless_stopped(watch.run_round(stop), stop);
    }
}

} // namespace hetsched::ctl
