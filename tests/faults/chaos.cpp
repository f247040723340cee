// SPDX-License-Identifier: MIT
// Kills, stops, continues, renices and moves jobs at random, and checks that those which live end
// with the right result, that nothing hangs, and that no task is left.
#include "faults/job.hpp"
#include "faults/rig.hpp"
#include "faults/search.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <deque>
#include <random>

namespace hetsched::faults {
namespace {

using namespace std::chrono_literals;

/// Events between checks that every job can still make progress.
constexpr unsigned round_length = 250;

/// Weighted cgroups to move jobs among, with cpu.weight on some and a named weight on another.
class Hierarchy {
  public:
    explicit Hierarchy(const Rig &rig) {
        support::write_file(controllers, "+cpu");
        top_.set("cgroup.subtree_control", "+cpu");
        for (const char *weight : {"10", "100", "1000"}) {
            leaves_.emplace_back(std::string("/chaos/") + weight).set("cpu.weight", weight);
        }
        auto named = detail::sized<hetsched_weight>();
        named.type = HETSCHED_GROUP_CGROUP;
        named.weight = 300;
        detail::set_text(named.path, "/chaos/10");
        rig.request(HETSCHED_WEIGHT_SET, &named);
    }

    void move(pid_t pid, unsigned choice) const { leaves_[choice % leaves_.size()].adopt(pid); }

  private:
    static constexpr const char *controllers = "/sys/fs/cgroup/cgroup.subtree_control";

    Cgroup top_{"/chaos"};
    std::deque<Cgroup> leaves_;
};

class Chaos {
  public:
    explicit Chaos(unsigned seed) : random_(seed) {
        if (in_guest()) {
            hierarchy_.emplace(rig_);
        }
        rig_.add_cpu();
        // The last unit has no overlap only if the host is right, since it takes no file lock.
        for (const Plan &plan :
             {Plan{"cpu"}, Plan{rig_.add_unit(HETSCHED_OVERRUN_SHARE, 50ms)},
              Plan{rig_.add_unit(HETSCHED_OVERRUN_WAIT, 50ms), make_device()},
              Plan{rig_.add_unit(HETSCHED_OVERRUN_KILL, never), make_device()}}) {
            for (int count = plan.unit == "cpu" ? 1 : 3; count > 0; --count) {
                start(places_.emplace_back(Place{plan}));
            }
        }
        search_ = start_search();
    }

    void run(unsigned events) {
        for (unsigned done = 1; done <= events; ++done) {
            cause_event();
            std::this_thread::sleep_for(below(4000) * 1us);
            collect_finished();
            if (done % round_length == 0) {
                check_progress();
            }
        }
        wind_up();
    }

    [[nodiscard]] unsigned results() const { return results_; }

  private:
    struct Place {
        Plan plan;
        std::optional<Job> job{};
        bool finishing = false;
    };

    unsigned below(std::size_t bound) { return random_() % bound; }

    void start(Place &place) {
        place.plan.bursts = below(3) == 0;
        if (geteuid() == 0) {
            place.plan.options.uid = below(2) == 0 ? alice : bob;
        }
        place.job.emplace(place.plan);
        place.finishing = false;
    }

    void cause_event() {
        // The search is too slow to start under emulation to ever finish if it were killed too.
        const unsigned index = below(places_.size() + 1);
        Place *place = index < places_.size() ? &places_[index] : nullptr;
        const support::Process &victim = place != nullptr ? place->job->process() : *search_;
        const unsigned roll = below(100);
        if (roll < 6 && place != nullptr) {
            victim.signal(roll < 4 ? SIGKILL : SIGINT);
            start(*place);
        } else if (roll < 12 && place != nullptr) {
            place->job->ask_to_finish();
            place->finishing = true;
        } else if (roll < 24) {
            victim.signal(SIGSTOP);
        } else if (roll < 70) {
            victim.signal(SIGCONT);
        } else if (roll < 85 || !hierarchy_) {
            setpriority(PRIO_PROCESS, victim.pid(), static_cast<int>(below(16)) - 5);
        } else {
            hierarchy_->move(victim.pid(), random_());
        }
    }

    void check(const std::string &outcome) {
        if (outcome != right) {
            fail(outcome);
        }
        ++results_;
    }

    [[noreturn]] void fail(const std::string &problem) const {
        throw std::runtime_error(problem + '\n' + rig_.ctl({"status"}).out);
    }

    void collect_finished() {
        for (Place &place : places_) {
            if (place.finishing && !place.job->process().running()) {
                check(place.job->finish());
                start(place);
            }
        }
        if (!search_->running()) {
            check(finish_search(*search_));
            search_ = start_search();
        }
    }

    void continue_all() const {
        for (const Place &place : places_) {
            place.job->process().signal(SIGCONT);
        }
        search_->signal(SIGCONT);
    }

    void check_progress() {
        continue_all();
        for (const Place &place : places_) {
            if (!place.finishing && !place.job->advances()) {
                fail("process " + std::to_string(place.job->pid()) +
                     " hangs or has died: " + place.job->process().err());
            }
        }
    }

    void wind_up() {
        continue_all();
        for (const Place &place : places_) {
            place.job->ask_to_finish();
        }
        for (const Place &place : places_) {
            check(place.job->finish());
        }
        check(finish_search(*search_));
        if (!rig_.empties()) {
            fail("a task is left");
        }
    }

    std::mt19937 random_;
    Rig rig_;
    std::optional<Hierarchy> hierarchy_;
    std::deque<Place> places_;
    std::optional<support::Process> search_;
    unsigned results_ = 0;
};

bool parse(std::string_view text, unsigned &number) {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc() && end == text.end();
}

} // namespace
} // namespace hetsched::faults

int main(int argc, char **argv) {
    using namespace hetsched::faults;
    unsigned events = round_length;
    unsigned seed = 1;
    for (int index = 1; index < argc; index += 2) {
        const std::string_view option = argv[index];
        unsigned *value = option == "--events" ? &events : option == "--seed" ? &seed : nullptr;
        if (value == nullptr || index + 1 == argc || !parse(argv[index + 1], *value)) {
            std::fprintf(stderr, "chaos: bad option '%s'; usage: chaos [--events N] [--seed N]\n",
                         argv[index]);
            return 2;
        }
    }
    try {
        Chaos chaos(seed);
        chaos.run(events);
        std::printf("ok 1 chaos: %u events, %u results checked, seed %u\n", events, chaos.results(),
                    seed);
        return 0;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "chaos: failed with seed %u: %s\n", seed, error.what());
        return 1;
    }
}
