// SPDX-License-Identifier: MIT
// The watcher's duty: sample each unit, find its outsiders, charge them, and apply the policy.
#include "base/abi.hpp"
#include "hetsched-ctl/common/sleep.hpp"
#include "hetsched-ctl/outsiders/drm_source.hpp"
#include "hetsched-ctl/outsiders/estimate.hpp"
#include "hetsched-ctl/outsiders/nvml_source.hpp"
#include "hetsched-ctl/outsiders/standing.hpp"
#include "hetsched-ctl/outsiders/suspect.hpp"
#include "hetsched-ctl/outsiders/throttle.hpp"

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
        std::vector<unsigned> task_pids;
        if (in_use_ && !ask_host([&](Host &host) { task_pids = list_task_pids(host); })) {
            return interval;
        }
        return meet_outsiders(samples, task_pids);
    }

  private:
    struct Unit : WatchedUnit {
        Estimator estimator{};
        std::map<pid_t, Suspect> suspects{};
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

    static std::vector<unsigned> list_task_pids(Host &host) {
        std::vector<unsigned> pids;
        for (const hetsched_task &task : host.tasks()) {
            pids.push_back(task.pid);
        }
        for (const hetsched_footprint &footprint : host.footprints()) {
            pids.push_back(footprint.pid);
        }
        return pids;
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

    void update_suspects(Unit &unit, Sample &sample, const std::vector<unsigned> &task_pids,
                         Clock::time_point now) {
        const std::vector<DeviceUser> measured = sample.users;
        unit.estimator.divide(
            sample,
            [&](pid_t pid) {
                const auto found = processes_.find(pid);
                return found != processes_.end() ? found->second.run_fraction : 1;
            },
            now);

        const std::vector<Standing> standings = classify(sample, task_pids);
        auto before = std::exchange(unit.suspects, {});
        for (std::size_t i = 0; i < standings.size(); ++i) {
            const pid_t pid = measured[i].pid;
            if (standings[i] != Standing::outsider) {
                continue;
            }
            if (auto known = before.extract(pid); known && known.mapped().process().exists()) {
                unit.suspects.insert(std::move(known));
            } else if (const auto process = track(pid); process->exists()) {
                unit.suspects.try_emplace(pid, process, now);
            } else {
                continue;
            }
            unit.suspects.at(pid).observe(sample.users[i], sample.window, !measured[i].busy, now);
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

    Time meet_outsiders(Samples &samples, const std::vector<unsigned> &task_pids) {
        const Clock::time_point now = Clock::now();
        Time pause = in_use_ ? interval : idle_interval;
        std::map<pid_t, double> run_fractions;
        for (auto &[identity, unit] : units_) {
            update_suspects(unit, samples[identity], task_pids, now);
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
    std::optional<Host> host_;
    bool in_use_ = false; ///< some process was on a unit in the last round
    NvmlSource nvml_;
    DrmSource drm_;
    std::map<std::string, Unit> units_; ///< by identity
    std::map<pid_t, Tracked> processes_;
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
