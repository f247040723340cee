// SPDX-License-Identifier: MIT
// Programs on an enabled machine: what is added to their start, and how exactly their time is told.
#include "bench/bench.hpp"
#include "client/connection.hpp"
#include "support/enabled.hpp"
#include "support/memory_job.hpp"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <thread>

namespace hetsched::bench {
namespace {

/// A device as the host's unit, and a program for it.
struct BurstSetup {
    virtual ~BurstSetup() = default;

    std::string program;
    support::Options plain;
    support::Options enabled;
};

struct CudaBursts : BurstSetup {
    explicit CudaBursts(const Host &host) : programs(host, 1, environment()) {
        program = support::program("../bench/cuda-burst");
        plain = programs.options(std::nullopt, {{"NVML_DOUBLE_START_MS", "100"}});
        enabled = support::as_if_enabled(plain);
    }

    [[nodiscard]] support::Environment environment() const {
        if (access(support::program("../bench/cuda-burst").c_str(), X_OK) != 0) {
            throw Skip("the simulated card needs the CUDA toolkit's header");
        }
        support::Environment all = memory.environment();
        all["CUDA_DOUBLE_CARD"] = card.path();
        return all;
    }

    const support::CardMemory memory;
    const support::SimulatedCard card;
    const support::CardPrograms programs;
};

struct OpenClBursts : BurstSetup {
    explicit OpenClBursts(const Host &host) {
        program = support::program("../bench/opencl-burst");
        plain.env["OCL_ICD_VENDORS"] = "pocl.icd";
        enabled = support::as_if_enabled(plain);
        if (host.ctl({"unit", "scan"}, plain).status != 0 ||
            support::run({program, "0"}, plain, 5min).status != 0) {
            throw std::runtime_error("cannot run a kernel on PoCL");
        }
    }
};

/// From before the program is loaded until it has been reaped.
double whole_life_ms(support::Words command, const support::Options &options) {
    std::vector<std::string> variables;
    for (char **each = environ; *each != nullptr; ++each) {
        if (const std::string one = *each; !options.env.contains(one.substr(0, one.find('=')))) {
            variables.push_back(one);
        }
    }
    for (const auto &[name, value] : options.env) {
        variables.push_back(name + '=' + value.value_or(""));
    }
    const auto pointers = [](std::vector<std::string> &words) {
        std::vector<char *> all(words.size() + 1);
        std::ranges::transform(words, all.begin(), [](std::string &word) { return word.data(); });
        return all;
    };
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    const Time began = now();
    pid_t pid = 0;
    int status = -1;
    if (posix_spawn(&pid, command[0].c_str(), &actions, nullptr, pointers(command).data(),
                    pointers(variables).data()) == 0) {
        waitpid(pid, &status, 0);
    }
    const Time took = now() - began;
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0) {
        throw std::runtime_error(command[0] + " failed");
    }
    return took / one_ms;
}

/// The two take turns, so that a change in the machine's speed affects both.
Figure start_cost(const support::Words &command, const BurstSetup &setup, double allowed_ms,
                  bool simulated) {
    std::vector<double> with;
    std::vector<double> without;
    for (int round = 0; round < 101; ++round) {
        with.push_back(whole_life_ms(command, setup.enabled));
        without.push_back(whole_life_ms(command, setup.plain));
    }
    // Noise only adds, and a start that is ten times as long as what we add has much of it.
    return {percentile(with, 10),         percentile(without, 10),
            "without hetsched",           "ms",
            {Target::within, allowed_ms}, simulated};
}

void cuda_start(const Host &host, const Record &record) {
    CudaBursts setup(host);
    record("", start_cost({setup.program, "1", "10"}, setup, 5, true));
    if (host.unit("gpu0").at("grants") == 0) {
        throw std::runtime_error("the program was not scheduled");
    }
    record("only-init", start_cost({setup.program, "0", "0"}, setup, 5, true));
    setup.enabled.env["HETSCHED_HOST"] = host.dir().file("absent");
    record("no-host", start_cost({setup.program, "1", "10"}, setup, 5, true));
}

void opencl_start(const Host &host, const Record &record) {
    const OpenClBursts setup(host);
    record("", start_cost({setup.program, "0"}, setup, 5, false));
}

/// `enable` leaves the library path alone, so only the layer's variable is there.
void other_start(const Host & /*host*/, const Record &record) {
    BurstSetup setup;
    setup.enabled.env["OPENCL_LAYERS"] = support::as_if_enabled({}).env.at("OPENCL_LAYERS");
    record("", start_cost({"/bin/true"}, setup, 0.05, false));
}

std::size_t count_tasks() {
    std::vector<hetsched_task> tasks;
    const auto host = detail::connect_shared().connection;
    return host && host->list(HETSCHED_LIST_TASKS, tasks) == 0 ? tasks.size() : 0;
}

Time time_in_totals() {
    std::vector<hetsched_total> totals;
    if (const auto host = detail::connect_shared().connection;
        !host || host->list(HETSCHED_LIST_TOTALS, totals) != 0) {
        throw std::runtime_error("the host gives no totals");
    }
    Time sum{};
    for (const hetsched_total &total : totals) {
        sum += Time(total.busy_ns);
    }
    return sum;
}

/// The time for which any of the programs had work, from the beginnings and ends that they printed.
Time time_with_work(const std::string &printed) {
    std::vector<std::pair<Time::rep, Time::rep>> spans;
    std::istringstream numbers(printed);
    for (Time::rep began = 0, ended = 0; numbers >> began >> ended;) {
        spans.emplace_back(began, ended);
    }
    std::ranges::sort(spans);
    Time sum{};
    Time::rep reached = 0;
    for (const auto &[began, ended] : spans) {
        sum += Time(std::max(ended, reached) - std::max(began, reached));
        reached = std::max(reached, ended);
    }
    return sum;
}

constexpr Time burst_length = 8s;

/// With `restart`, the host is killed after a quarter of the time, and is away for as long.
template <typename Setup> void told_time(unsigned count, bool restart, const Record &record) {
    constexpr bool is_cuda = std::is_same_v<Setup, CudaBursts>;
    Host host(Host::Kind::serve);
    const Setup setup(host);
    const std::string ms = std::to_string(burst_length / 1ms / (is_cuda ? count : 1));
    std::vector<Process> programs;
    programs.reserve(count);
    for (unsigned i = 0; i < count; ++i) {
        programs.push_back(Process::spawn(is_cuda ? support::Words{setup.program, ms, "1000"}
                                                  : support::Words{setup.program, ms},
                                          setup.enabled));
    }

    const std::string name =
        std::string(count == 1 ? "alone" : "two") + (restart ? "-restart" : "");
    Time told{};
    if (restart) {
        std::this_thread::sleep_for(burst_length / 4);
        told = time_in_totals();
        host.kill_serve();
        std::this_thread::sleep_for(burst_length / 4);
        host.restart_serve();
        if (host.ctl({"unit", "scan"}, setup.plain).status != 0) {
            throw std::runtime_error("cannot add the unit again");
        }
        const Time back = now();
        if (!support::eventually([&] { return count_tasks() == count; })) {
            throw std::runtime_error("the programs have not joined the new host");
        }
        record(name + "-rejoin",
               {(now() - back) / one_ms, 100, "the target", "ms", {Target::at_most, 100}, is_cuda});
    }
    std::string printed;
    for (const Process &program : programs) {
        const support::Result result = program.finish(5min);
        if (result.status != 0 || !result.err.empty()) {
            throw std::runtime_error("a program failed: " + result.err);
        }
        printed += result.out;
    }
    told += time_in_totals();
    const double own = time_with_work(printed) / one_s;
    record(name,
           {told / one_s, own, "their own timing", "s", {Target::within, own / 100}, is_cuda});
}

template <typename Setup> void told_times(const Host & /*unused*/, const Record &record) {
    for (const unsigned count : {1, 2}) {
        told_time<Setup>(count, false, record);
        told_time<Setup>(count, true, record);
    }
}

const Suite program_suite([] {
    return std::vector<Benchmark>{
        {"machine/start-up/cuda", on_serve, cuda_start},
        {"machine/start-up/opencl", on_serve, opencl_start},
        {"machine/start-up/no-device", on_machine, other_start},
        {"machine/reported/cuda", on_serve, told_times<CudaBursts>},
        {"machine/reported/opencl", on_serve, told_times<OpenClBursts>},
    };
});

} // namespace
} // namespace hetsched::bench
