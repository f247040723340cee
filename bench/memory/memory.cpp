// SPDX-License-Identifier: MIT
// Device memory of unmodified programs: the cost of counting, its accuracy, and parking.
#include "bench/intercept/load_program.hpp"
#include "support/memory_job.hpp"

#include <nlohmann/json.hpp>

namespace hetsched::bench {
namespace {

using support::GiB;
using support::MemoryJob;
using support::MiB;

/// A simulated card with memory, as the host's unit gpu0.
struct MemoryCard {
    MemoryCard(const Host &its_host, const support::card::MemoryParameters &parameters)
        : host(its_host), memory(parameters), programs(host, 1, environment()) {}

    [[nodiscard]] support::Environment environment() const {
        if (access(support::program("../tests/cuda-memory-job").c_str(), X_OK) != 0) {
            throw Skip("the simulated card needs the CUDA toolkit's header");
        }
        support::Environment all = memory.environment();
        all["CUDA_DOUBLE_CARD"] = timed.path();
        return all;
    }

    /// A field of the job's entry in `status --json`; nothing if it has no entry.
    [[nodiscard]] std::optional<nlohmann::json> shown(const MemoryJob &job,
                                                      const char *field) const {
        const nlohmann::json unit = host.unit("gpu0");
        for (const char *list : {"tasks", "idle_with_memory"}) {
            for (const nlohmann::json &task : unit.at(list)) {
                if (task.at("pid") == job.pid()) {
                    return std::optional<nlohmann::json>(std::in_place, task.at(field));
                }
            }
        }
        return std::nullopt;
    }

    /// Until the driver has been tried with a throwaway process, nothing is parked automatically.
    void await_parkable(const MemoryJob &job) const {
        if (!support::eventually([&] {
                const auto obstacle = shown(job, "park_obstacle");
                return obstacle && obstacle->is_null();
            })) {
            throw std::runtime_error("the job cannot be parked: " + job.process().err());
        }
    }

    const Host &host;
    const support::CardMemory memory;
    const support::SimulatedCard timed;
    const support::CardPrograms programs;
};

/// Both functions time that many allocations with their frees. They take turns, so that a change in
/// the machine's speed affects both.
Figure pair_cost(const std::function<Time(unsigned)> &ours,
                 const std::function<Time(unsigned)> &direct, bool simulated) {
    constexpr unsigned pairs = 1000;
    std::vector<double> with;
    std::vector<double> without;
    for (int round = 0; round < 101; ++round) {
        with.push_back(ours(pairs) / one_us / pairs);
        without.push_back(direct(pairs) / one_us / pairs);
    }
    return {percentile(with, 50), percentile(without, 50),
            "without hetsched",   "us",
            {Target::within, 5},  simulated};
}

void cuda_pairs(const Host &host, const Record &record) {
    const MemoryCard card(host, {.total = 16 * GiB, .context = 300 * MiB});
    const auto timer = [](MemoryJob &job) {
        return [&job](unsigned pairs) {
            // The double maps and fills smaller ones, which would hide what the shim adds.
            const std::string size = std::to_string(2 * MiB);
            return Time(job.must("pairs " + std::to_string(pairs) + ' ' + size).at(0));
        };
    };
    MemoryJob direct(card.programs, {.scheduled = false});
    const auto measure = [&](const std::string &name, const support::Words &run_options) {
        MemoryJob job(card.programs, {.run_options = run_options});
        record(name, pair_cost(timer(job), timer(direct), true));
        if (const std::string warning = job.process().err(); !warning.empty()) {
            throw std::runtime_error("the job has warned: " + warning);
        }
    };
    measure("no-limit", {});
    measure("run-limit", {"--memory", "4G"});
    host.must({"limit", "--user", std::to_string(geteuid()), "--memory", "4G"});
    measure("user-limit", {});
}

void pocl_pairs(const Host &host, const Record &record) {
    const Installation installation(host);
    const auto timer = [](const LoadProgram &program) {
        return [&program](unsigned pairs) {
            return program.time({.rounds = 0, .depth = 1, .launches = pairs, .allocates = true});
        };
    };
    const LoadProgram ours(installation, true);
    const LoadProgram direct(installation, false);
    record("", pair_cost(timer(ours), timer(direct), false));
}

/// Without NVML, the shim has only its own count. With it, the context is counted too.
void counted_memory(const Host &host, const Record &record, bool nvml) {
    const MemoryCard card(host, {.total = 16 * GiB, .context = 300 * MiB, .has_nvml = nvml});
    MemoryJob job(card.programs);
    std::uint64_t allocated = 0;
    for (int id = 0; id < 90; ++id) {
        const std::uint64_t bytes = 4096 + std::uint64_t{12'344} * id * id;
        job.must(MemoryJob::alloc(id, bytes));
        if (id % 3 == 0) {
            job.must("free " + std::to_string(id));
        } else {
            allocated += bytes;
        }
    }
    std::this_thread::sleep_for(1500ms); // the host hears within a second
    const double ours = card.shown(job, "memory_bytes").value_or(0).get<double>() / MiB;
    const double truth = static_cast<double>(nvml ? job.must("nvml 0").at(1) : allocated) / MiB;
    record("", {ours,
                truth,
                nvml ? "NVML's figure" : "allocated",
                "MiB",
                {Target::within, nvml ? 0.02 * truth : 0},
                true});
}

/// From the start of a new process to the end of its first kernel, against the driver's own calls
/// to park a process of the same size.
void behind_idle(const Host &host, const Record &record) {
    const MemoryCard card(host, {.total = 8 * GiB, .context = 300 * MiB});
    host.must({"unit", "set", "gpu0", "--park-after", "500ms"});
    const auto filling = [&](bool scheduled) {
        if (!support::eventually([&] { return card.memory.free_bytes() == 8 * GiB; })) {
            throw std::runtime_error("the card is not empty");
        }
        MemoryJob job(card.programs, {.scheduled = scheduled});
        job.must(MemoryJob::alloc(1, 8 * GiB - 400 * MiB));
        return job;
    };
    std::vector<double> starts;
    std::vector<double> parks;
    for (int round = 0; round < 3; ++round) {
        {
            const MemoryJob idle = filling(false);
            MemoryJob helper(card.programs, {.card = std::nullopt, .scheduled = false});
            const Time began = now();
            helper.must("checkpoint Lock " + std::to_string(idle.pid()));
            helper.must("checkpoint Checkpoint " + std::to_string(idle.pid()));
            parks.push_back((now() - began) / one_s);
        }
        MemoryJob idle = filling(true);
        card.await_parkable(idle);
        std::this_thread::sleep_for(700ms);
        {
            const Time began = now();
            MemoryJob newcomer(card.programs);
            newcomer.must(MemoryJob::alloc(1, 4 * GiB));
            starts.push_back((now() - began) / one_s);
            newcomer.must("check");
        }
        idle.must("check");
    }
    record("", {percentile(starts, 50),
                percentile(parks, 50),
                "the park alone",
                "s",
                {Target::ratio_at_most, 1.2},
                true});
}

using Ends = std::vector<Time>;

Ends step_ends(const std::string &log) {
    Ends ends;
    for (const support::Tenant::Step &step : MemoryJob::steps(log)) {
        ends.push_back(step.ended);
    }
    return ends;
}

double steps_between(const Ends &ends, Time from, Time to) {
    return static_cast<double>(std::ranges::lower_bound(ends, to) -
                               std::ranges::lower_bound(ends, from));
}

/// The ends of the first steps of one job's turns, but for its very first turn.
Ends turn_starts(const Ends &own, const Ends &other) {
    Ends starts;
    for (std::size_t i = 1; i < own.size(); ++i) {
        if (steps_between(other, own[i - 1], own[i]) != 0) {
            starts.push_back(own[i]);
        }
    }
    return starts;
}

/// Two busy jobs that each need 60% of the card. The card is small, so that there are several
/// turns, and the figures are over whole rounds of them.
void memory_turns(const Host &host, const Record &record, unsigned weight) {
    constexpr std::uint64_t total = 512 * MiB;
    constexpr std::uint64_t context = 16 * MiB;
    const MemoryCard card(host, {.total = total, .context = context});
    const std::string allocate = MemoryJob::alloc(1, total * 6 / 10 / MiB * MiB - context);
    const auto log_for = [&](const std::string &name) {
        const std::string path = host.dir().file(name);
        support::write_file(path, "");
        chmod(path.c_str(), 0666);
        return path;
    };

    double rate_alone = 0;
    {
        const std::string log = log_for("alone");
        MemoryJob job(card.programs, {.scheduled = false});
        job.must(allocate);
        job.must("work 200 10000 " + log);
        const Ends ends = step_ends(log);
        rate_alone = static_cast<double>(ends.size() - 1) / ((ends.back() - ends.front()) / one_s);
    }

    host.must({"weight", "--user", std::to_string(*as_user(0).uid), std::to_string(100 * weight)});
    const std::array logs{log_for("first"), log_for("second")};
    std::array jobs{MemoryJob(card.programs, {.uid = as_user(0).uid}),
                    MemoryJob(card.programs, {.uid = as_user(1).uid})};
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        jobs.at(i).send(allocate);
        jobs.at(i).send("work 0 10000 " + logs.at(i));
    }
    std::this_thread::sleep_for(weight == 1 ? 30s : 45s);
    const Ends first = step_ends(logs[0]);
    const Ends second = step_ends(logs[1]);

    // `work` ends at the next input, and then checks the data.
    double right = 0;
    for (const MemoryJob &job : jobs) {
        job.send("exit");
    }
    for (MemoryJob &job : jobs) {
        const bool allocated = job.answer().code == 0;
        right += allocated && job.answer().code == 0 && job.process().finish().status == 0 ? 1 : 0;
    }
    record("finish", {right, 2, "jobs", "jobs", {Target::at_least, 2}, true});

    const Ends starts = turn_starts(first, second);
    if (starts.size() < 2) {
        throw std::runtime_error("the jobs have not taken turns: " + jobs[0].process().err() +
                                 jobs[1].process().err());
    }
    const double own = steps_between(first, starts.front(), starts.back());
    const double all = own + steps_between(second, starts.front(), starts.back());
    record("share", {100 * own / all,
                     100.0 * weight / (weight + 1),
                     "its weight's",
                     "%",
                     {Target::within, 5},
                     true});
    record("useful", {all / ((starts.back() - starts.front()) / one_s),
                      rate_alone,
                      "one job alone",
                      "1/s",
                      {Target::ratio_at_least, 0.85},
                      true});
}

std::vector<Benchmark> memory_benchmarks() {
    const auto with = [](auto function, auto argument) {
        return [=](const Host &host, const Record &record) { function(host, record, argument); };
    };
    return {{"memory/pair/cuda", on_serve, cuda_pairs},
            {"memory/pair/pocl", on_serve, pocl_pairs},
            {"memory/counted/allocations", on_serve, with(counted_memory, false)},
            {"memory/counted/with-context", on_serve, with(counted_memory, true)},
            {"memory/behind-idle", on_serve, behind_idle},
            {"memory/turns/1-1", on_serve, with(memory_turns, 1U)},
            {"memory/turns/3-1", on_serve, with(memory_turns, 3U)}};
}

const Suite memory_suite(memory_benchmarks);

} // namespace
} // namespace hetsched::bench
