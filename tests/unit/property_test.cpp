// SPDX-License-Identifier: MIT
// Seeded properties. PROPERTY_EVENTS sets how many random events run, and PROPERTY_SEED the first
// seed; a failure names its own.
#include "unit/card.hpp"
#include "unit/process.hpp"
#include "unit/random_events.hpp"

#include <gtest/gtest.h>
#include <sys/time.h>

#include <csignal>

namespace hetsched::sim {
namespace {

constexpr unsigned events_per_seed = 5000;

u64 setting(const char *name, u64 fallback) {
    const char *text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : fallback;
}

/// Ends the test, and names the seed, if the policy loops. Only processor time counts.
class Watchdog {
  public:
    explicit Watchdog(u64 seed) {
        message_ = "PROPERTY_SEED=" + std::to_string(seed) + " broke: an event never ends\n";
        std::signal(SIGVTALRM, [](int) {
            [[maybe_unused]] const auto ignored = write(2, message_.data(), message_.size());
            std::abort();
        });
        arm(10);
    }
    Watchdog(const Watchdog &) = delete;
    Watchdog &operator=(const Watchdog &) = delete;
    ~Watchdog() { arm(0); }

  private:
    static void arm(long seconds) {
        const itimerval timer{.it_interval{}, .it_value{.tv_sec = seconds, .tv_usec = 0}};
        setitimer(ITIMER_VIRTUAL, &timer, nullptr);
    }

    static inline std::string message_;
};

/// Runs the property for as many seeds as make one `divisor`th of the events.
void for_each_seed(u64 divisor, const std::function<void(u64)> &property) {
    const u64 first = setting("PROPERTY_SEED", 1);
    const u64 count = setting("PROPERTY_EVENTS", 1'000'000) / events_per_seed / divisor;
    for (u64 seed = first; seed < first + std::max<u64>(count, 1); ++seed) {
        try {
            const Watchdog watchdog(seed);
            property(seed);
        } catch (const std::exception &error) {
            FAIL() << "PROPERTY_SEED=" << seed << " broke: " << error.what();
        }
        ASSERT_FALSE(testing::Test::HasFailure()) << "PROPERTY_SEED=" << seed;
    }
}

TEST(Property, InvariantsHoldThroughRandomEvents) {
    for_each_seed(1, [](u64 seed) {
        RandomEvents events(seed);
        events.run(events_per_seed);
        events.drain();
    });
}

TEST(Property, NothingIsLostWhereverAnEventPauses) {
    for_each_seed(4, [](u64 seed) {
        RandomEvents events(seed);
        events.hurry(1U << seed % 10);
        events.run(events_per_seed);
        events.drain();
    });
}

TEST(Property, InvariantsHoldOnWideUnits) {
    for_each_seed(40, [](u64 seed) {
        RandomEvents events(seed, {.tasks = 160, .slots = 100, .memory = 3000, .time_bits = 28});
        events.hurry(HS_EVENT_WORK);
        events.crowd();
        events.run(events_per_seed);
        events.drain();
    });
}

TEST(Property, WrappingAroundChangesNoDecision) {
    for_each_seed(8, [](u64 seed) {
        const auto trace = [&](u64 offset) {
            RandomEvents events(seed);
            events.run(events_per_seed / 10);
            events.shift(offset);
            events.run(events_per_seed / 2);
            return events.trace();
        };
        const u64 soon = u64{1} << (24 + seed % 12);
        const u64 plain = trace(0);
        EXPECT_EQ(trace(-soon), plain);
        EXPECT_EQ(trace((u64{1} << 63) - soon), plain);
    });
}

/// The part of the unit that each of the jobs, which all want it all the time, should get.
std::vector<double> ideal_shares(const JobSim &sim, const std::map<u64, u32> &weights) {
    // A path is a job's cgroups, then its user, then itself; keys of the three never coincide.
    std::vector<std::vector<u64>> paths;
    std::map<std::vector<u64>, std::map<u64, u32>> children;
    for (const Job &job : sim.jobs) {
        std::vector<u64> &path = paths.emplace_back();
        const auto descend = [&](u64 key, u32 weight) {
            children[path][key] = weight;
            path.push_back(key);
        };
        for (const auto &level : job.identity.levels) {
            descend(level.id, level.weight);
        }
        descend(job.identity.uid, weights.at(job.identity.uid));
        descend(1000 + paths.size(), job.identity.nice == 0 ? 1024 : 335);
    }

    std::vector<double> shares;
    for (std::vector<u64> path : paths) {
        double &share = shares.emplace_back(1);
        while (!path.empty()) {
            const u64 key = path.back();
            path.pop_back();
            double total = 0;
            for (const auto &[sibling, weight] : children[path]) {
                total += weight;
            }
            share *= children[path][key] / total;
        }
    }
    return shares;
}

TEST(Property, LagIsBoundedInAnyHierarchy) {
    for_each_seed(4, [](u64 seed) {
        std::mt19937_64 random(seed);
        std::map<u64, u32> weights;
        for (u64 key = 0; key < 200; ++key) {
            weights[key] = 10 + random() % 990;
        }

        JobSim sim;
        const Time slice = 1ms * (1 + random() % 20);
        sim.add_unit({.slice = slice});
        Time longest_step{};
        for (u64 count = 2 + random() % 10; count > 0; --count) {
            Identity identity{.uid = static_cast<u32>(100 + random() % 3),
                              .nice = random() % 2 != 0 ? 0 : 5};
            for (u64 depth = random() % 3, id = 1; depth > 0; --depth) {
                id = 2 * id + random() % 2;
                identity.levels.push_back({id, weights[id]});
            }
            sim.set_weight(identity.uid, weights[identity.uid]);
            const Time step = 200us + 1us * (random() % 15000);
            longest_step = std::max(longest_step, step);
            sim.start(identity, {.step = step});
        }

        // The bound does not grow with time: a turn for each level and for each rival.
        const std::vector<double> ideal = ideal_shares(sim, weights);
        const Time turn = slice * 5 / 4 + longest_step + 10ms;
        for (Time elapsed = 1s; elapsed <= 30s; elapsed += 1s) {
            sim.run(1s);
            for (std::size_t i = 0; i < ideal.size(); ++i) {
                const Job &job = sim.jobs[i];
                const double turns = static_cast<double>(2 + job.identity.levels.size()) +
                                     ideal[i] * static_cast<double>(ideal.size());
                ASSERT_NEAR(job.worked / 1.0ms, ideal[i] * elapsed / 1.0ms, turns * turn / 1.0ms);
            }
        }
    });
}

TEST(Property, LimitsAndPriorityHoldAgainstAnyRivals) {
    for_each_seed(4, [](u64 seed) {
        std::mt19937_64 random(seed);
        const u32 slots = 1 + random() % 4;
        const double limit = 2 + static_cast<double>(random() % 20);
        const double priority = 5 + static_cast<double>(random() % 60);

        JobSim sim;
        sim.add_unit({.slots = slots, .slice = 1ms * (1 + random() % 20)});
        sim.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, std::lround(limit * 10000));
        sim.set_rule({.id = 2}, HETSCHED_SETTING_PRIORITY, std::lround(priority * 10000));
        // By weight alone, user 1 would get nearly everything and user 2 nothing.
        sim.set_weight(1, 10000);
        sim.set_weight(2, 1);
        sim.set_weight(3, 1000);
        for (const u32 uid : {1U, 2U, 3U}) {
            for (u64 count = slots + random() % 4; count > 0; --count) {
                sim.start({.uid = uid}, {.step = 500us + 1us * (random() % 40000)});
            }
        }
        sim.measure(20s);
        EXPECT_NEAR(sim.user_share(1), limit, 1);
        EXPECT_NEAR(sim.user_share(2), priority, 1);
        EXPECT_GT(sim.busy(), 99.0 * slots);
    });
}

/// One step of eight well-behaved programs on a card of 100 GB, and of whoever disturbs them.
void step_at_random(Card &card, std::vector<Program *> &programs, std::mt19937_64 &random) {
    const auto below = [&](u64 bound) { return random() % bound; };
    Program *&program = programs[below(programs.size())];
    const u64 roll = below(100);
    if (program == nullptr) {
        program = &card.start({.uid = static_cast<u32>(1 + below(3))});
        program->latency = 1us * below(3000);
        program->obstacle = below(6) == 0 ? HETSCHED_OBSTACLE_NCCL : HETSCHED_OBSTACLE_NONE;
    } else if (roll < 3) {
        std::exchange(program, nullptr)->exit();
    } else if (roll < 6) {
        program->stop();
        card.after(1ms * below(20'000), [program = program] { program->resume(); });
    } else if (roll < 8) {
        card.park(*program, below(2) == 0 ? HETSCHED_PARK_UNDO : 0);
    } else if (roll < 10) {
        program->failing_parks = 1;
    } else if (roll < 20) {
        program->set_busy(below(2) == 0);
    } else if (roll < 45) {
        program->release(below(program->bytes() + 1));
    } else if (!program->allocating()) {
        const u64 bytes = 1 + below(below(4) == 0 ? 70 * GB : 5 * GB);
        program->allocate(bytes, below(2) == 0);
    }
    card.run(1us * below(u64{1} << below(24)));
}

TEST(Property, NoRestoreRunsOutOfMemoryAndEveryRequestEnds) {
    for_each_seed(8, [](u64 seed) {
        std::mt19937_64 random(seed);
        Card card({.park_after = 2s, .memory_wait = 60s});
        card.set_rule({.id = 1}, HETSCHED_SETTING_MEMORY_LIMIT, 70 * GB);
        std::vector<Program *> programs(8);
        for (int step = 0; step < 400; ++step) {
            step_at_random(card, programs, random);
        }

        // Each exits once it has been resident with nothing to wait for.
        std::erase(programs, nullptr);
        for (int round = 0; !programs.empty(); ++round) {
            require(round < 400, "every request ends");
            std::erase_if(programs, [](Program *program) {
                program->set_busy(true);
                const bool done = program->resident() && !program->allocating();
                if (done) {
                    program->exit();
                }
                return done;
            });
            card.run(1s);
        }
        card.run(10s);
        EXPECT_EQ(card.free(), 100 * GB);
        EXPECT_EQ(card.usage().memory, 0U);
        EXPECT_EQ(card.sched().next_tick, HS_NEVER);
    });
}

TEST(Property, NobodyStarvesAmongOverlappingAndExclusiveJobs) {
    for_each_seed(8, [](u64 seed) {
        std::mt19937_64 random(seed);
        ProcessSim sim;
        std::vector<u32> units(1 + random() % 3);
        for (u32 &unit : units) {
            unit = sim.add_unit({.slots = random() % 4 == 0 ? 2U : 1U});
        }
        if (random() % 4 == 0) {
            sim.set_rule({.id = 1}, HETSCHED_SETTING_PRIORITY, HETSCHED_WHOLE_UNIT / 4);
        }
        if (random() % 4 == 0) {
            sim.set_rule({.id = 2}, HETSCHED_SETTING_TIME_LIMIT, HETSCHED_WHOLE_UNIT / 4);
        }

        for (u64 job = 2 + random() % 4; job > 0; --job) {
            const u32 uid = 1 + random() % 3;
            if (random() % 6 == 0) {
                sim.start({.uid = uid}, {}, {.unit = units[random() % units.size()]});
                continue;
            }
            const Load load{.demand = random() % 2 == 0 ? 1 : 0.1 * double(1 + random() % 6),
                            .yields_after = 1ms * (random() % 8),
                            .coupled = random() % 3 == 0};
            for (u64 count = 1 + random() % 3; count > 0; --count) {
                sim.launch(uid, units[random() % units.size()], load, job);
                sim.run(1ms * (random() % 30));
            }
        }

        sim.run(1s);
        sim.measure(6s);
        for (const Process &process : sim.processes) {
            EXPECT_LT(process.longest_wait / 1ms, 3000) << "task " << process.task->id.key;
        }
        for (const Job &job : sim.jobs) {
            EXPECT_GT(sim.percent(job.worked), 0.25) << "task " << job.task().id.key;
        }
    });
}

} // namespace
} // namespace hetsched::sim
