// SPDX-License-Identifier: MIT
// What the service costs while nothing happens, and what it takes to set it up.
#include "bench/bench.hpp"
#include "support/simulated_card.hpp"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

namespace hetsched::bench {
namespace {

/// Of the process and all its descendants, those that have been reaped included.
Time cpu_time_of_tree(pid_t root) {
    clockid_t clock{};
    timespec own{};
    if (clock_getcpuclockid(root, &clock) != 0 || clock_gettime(clock, &own) != 0) {
        return {};
    }
    Time sum = std::chrono::seconds(own.tv_sec) + Time(own.tv_nsec);
    for (const auto &entry : std::filesystem::directory_iterator("/proc")) {
        const pid_t pid = std::atoi(entry.path().filename().c_str());
        const std::string line = pid != 0 ? support::read_file(entry.path() / "stat") : "";
        std::istringstream rest(line.substr(line.rfind(')') + 1));
        // From the state on: the parent is field 1, and the children's times are 13 and 14.
        const support::Words fields(std::istream_iterator<std::string>{rest}, {});
        if (fields.size() > 14 && pid == root) {
            sum +=
                (std::stol(fields[13]) + std::stol(fields[14])) * Time(1s) / sysconf(_SC_CLK_TCK);
        } else if (fields.size() > 14 && std::stoi(fields[1]) == root) {
            sum += cpu_time_of_tree(pid);
        }
    }
    return sum;
}

/// `serve` and its watcher, with four cards to watch and usage to keep, for two recording periods.
void idle_service(const Host &host, const Record &record) {
    if (access(support::program("../tests/cuda-tenant").c_str(), X_OK) != 0) {
        throw Skip("the simulated card needs the CUDA toolkit's header");
    }
    const support::CardPrograms programs(host, 4);
    support::SimulatedCard card;
    const support::Environment env{{"HETSCHED_HOST", programs.file("idle.sock")},
                                   {"NVML_DOUBLE_CARD", card.path()}};
    const Process serve = Process::spawn(
        {programs.file("bin/hetsched-ctl"), "serve", "--state-dir", programs.file("state")},
        programs.options(std::nullopt, env));
    if (!support::eventually(
            [&] { return std::filesystem::exists(programs.file("state/usage.db")); })) {
        throw std::runtime_error("the watcher keeps no records: " + serve.err());
    }
    support::Tenant(programs, card, {.work = "1ms", .env = env}).wait_for_steps(10);
    std::this_thread::sleep_for(5s);

    const Time begin = now();
    const Time before = cpu_time_of_tree(serve.pid());
    std::this_thread::sleep_for(60s);
    const Time used = cpu_time_of_tree(serve.pid()) - before;
    const Time length = now() - begin;
    serve.signal(SIGTERM);
    if (const support::Result result = serve.finish();
        result.status != 0 || result.err.find("watcher") != std::string::npos) {
        throw std::runtime_error("the service failed: " + result.err);
    }
    record("", {100 * (used / one_s) / (length / one_s),
                100,
                "a core",
                "%",
                {Target::at_most, 0.1},
                true});
}

/// They need a guest, so this counts those that `make check-deb` last ran there with success.
void commands_to_share(const Host & /*none*/, const Record &record) {
    std::ifstream passed(support::program("../deb/quick-start.passed"));
    if (!passed) {
        throw Skip("`make check-deb PARTS=sharing` has not passed in this build");
    }
    double commands = 0;
    for (std::string line; std::getline(passed, line);) {
        commands += line.starts_with('#') ? 0 : 1;
    }
    record("", {commands, 3, "the target", "", {Target::at_most, 3}, true});
}

std::vector<Benchmark> service_benchmarks() {
    return {{"machine/idle-service", on_machine, idle_service},
            {"machine/commands-to-share", on_machine, commands_to_share}};
}

const Suite service_suite(service_benchmarks);

} // namespace
} // namespace hetsched::bench
