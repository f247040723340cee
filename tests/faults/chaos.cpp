// SPDX-License-Identifier: MIT
// Kills, stops, continues, renices and moves jobs at random, and checks that those which live end
// with the right result, that nothing hangs, and that no task is left.
#include "faults/job.hpp"
#include "faults/search.hpp"
#include "faults/test_host.hpp"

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
    explicit Hierarchy(const TestHost &host) {
        support::write_file(controllers, "+cpu");
        top_.set("cgroup.subtree_control", "+cpu");
        for (const char *weight : {"10", "100", "1000"}) {
            leaves_.emplace_back(std::string("/chaos/") + weight).set("cpu.weight", weight);
        }
        auto named = detail::sized<hetsched_weight>();
        named.type = HETSCHED_GROUP_CGROUP;
        named.weight = 300;
        detail::set_text(named.path, "/chaos/10");
        host.request(HETSCHED_WEIGHT_SET, &named);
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
            hierarchy_.emplace(host_);
        }
        host_.add_cpu();
        // Jobs on the last unit take no file lock, so only the host keeps them from overlapping.
        for (const JobSpec &spec :
             {JobSpec{"cpu"}, JobSpec{host_.add_unit(HETSCHED_OVERRUN_SHARE, 50ms)},
              JobSpec{host_.add_unit(HETSCHED_OVERRUN_WAIT, 50ms), make_device()},
              JobSpec{host_.add_unit(HETSCHED_OVERRUN_KILL, no_hold_limit), make_device()}}) {
            for (int count = spec.unit == "cpu" ? 1 : 3; count > 0; --count) {
                start(entries_.emplace_back(JobEntry{spec}));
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
        finish_all();
    }

    [[nodiscard]] unsigned results() const { return results_; }

  private:
    struct JobEntry {
        JobSpec spec;
        std::optional<Job> job{};
        bool finishing = false;
    };

    unsigned below(std::size_t bound) { return random_() % bound; }

    void start(JobEntry &entry) {
        entry.spec.bursts = below(3) == 0;
        if (geteuid() == 0) {
            entry.spec.options.uid = below(2) == 0 ? alice : bob;
        }
        entry.job.emplace(entry.spec);
        entry.finishing = false;
    }

    void cause_event() {
        // The search is never killed: it starts so slowly under emulation that it would never
        // finish.
        const unsigned index = below(entries_.size() + 1);
        JobEntry *entry = index < entries_.size() ? &entries_[index] : nullptr;
        const support::Process &victim = entry != nullptr ? entry->job->process() : *search_;
        const unsigned roll = below(100);
        if (roll < 6 && entry != nullptr) {
            victim.signal(roll < 4 ? SIGKILL : SIGINT);
            start(*entry);
        } else if (roll < 12 && entry != nullptr) {
            entry->job->ask_to_finish();
            entry->finishing = true;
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
        if (outcome != correct_result) {
            fail(outcome);
        }
        ++results_;
    }

    [[noreturn]] void fail(const std::string &problem) const {
        throw std::runtime_error(problem + '\n' + host_.ctl({"status"}).out);
    }

    void collect_finished() {
        for (JobEntry &entry : entries_) {
            if (entry.finishing && !entry.job->process().running()) {
                check(entry.job->finish());
                start(entry);
            }
        }
        if (!search_->running()) {
            check(finish_search(*search_));
            search_ = start_search();
        }
    }

    void continue_all() const {
        for (const JobEntry &entry : entries_) {
            entry.job->process().signal(SIGCONT);
        }
        search_->signal(SIGCONT);
    }

    void check_progress() {
        continue_all();
        for (const JobEntry &entry : entries_) {
            if (!entry.finishing && !entry.job->advances()) {
                fail("process " + std::to_string(entry.job->pid()) +
                     " hangs or has died: " + entry.job->process().err());
            }
        }
    }

    void finish_all() {
        continue_all();
        for (const JobEntry &entry : entries_) {
            entry.job->ask_to_finish();
        }
        for (const JobEntry &entry : entries_) {
            check(entry.job->finish());
        }
        check(finish_search(*search_));
        if (!host_.empties()) {
            fail("a task is left");
        }
    }

    std::mt19937 random_;
    TestHost host_;
    std::optional<Hierarchy> hierarchy_;
    std::deque<JobEntry> entries_;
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
