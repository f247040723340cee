// SPDX-License-Identifier: MIT
// Usage records: their size, the time of a report, and their accuracy across a restart.
#include "base/abi.hpp"
#include "bench/fixture.hpp"
#include "hetsched-ctl/usage/store.hpp"
#include "support/simulated_card.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <csignal>
#include <filesystem>
#include <random>

namespace hetsched::bench {
namespace {

namespace records = ctl::usage;

/// A host on which every user always has a Slurm job on every card, and starts a new one every six
/// hours. The records begin a year before `end`, which is a whole hour.
class BusyYear {
  public:
    static constexpr unsigned users = 100;
    static constexpr unsigned cards = 8;
    static constexpr auto length = 365 * 24h;

    explicit BusyYear(records::WallTime end) : end_(end), now_{1h, end - length} {}

    /// Returns the seconds of device time. Readings are only as frequent as the records that they
    /// end in, since one for every second would take a day.
    double record(const records::Store &store) {
        records::Backlog backlog;
        records::UserNames names;
        for (unsigned user = 0; user < users; ++user) {
            start_job(user);
            names[first_uid + user] = {fmt::format("user{}", user), now_.wall};
        }
        while (now_.wall < end_) {
            const auto *level = std::ranges::find_if(records::levels, [&](const auto &candidate) {
                return end_ - now_.wall <= candidate.kept;
            });
            pass(level != records::levels.end() ? level->length : 1h);
            backlog.add(totals_, now_);
            if (backlog.size() >= 6 * totals_.size() || now_.wall == end_) {
                store.write(backlog, std::exchange(names, {}), now_.wall);
            }
            if (const auto since = now_.wall.time_since_epoch(); since % 1h == 0h) {
                for (auto user = static_cast<unsigned>(since / 1h % 6); user < users; user += 6) {
                    start_job(user);
                }
            }
        }
        return busy_ / one_s;
    }

  private:
    static constexpr unsigned first_uid = 61000;

    void start_job(unsigned user) {
        const std::string path =
            fmt::format("/system.slice/slurmstepd.scope/job_{}/step_0/user/task_0", ++last_job_);
        for (unsigned card = 0; card < cards; ++card) {
            hetsched_total &total = totals_[user * cards + card] = {};
            total.id = ++last_id_;
            total.since_ns = now_.monotonic.count();
            total.uid = first_uid + user;
            detail::set_text(total.unit, fmt::format("gpu{}", card));
            detail::set_text(total.path, path);
        }
    }

    void pass(std::chrono::seconds time) {
        now_ = {now_.monotonic + time, now_.wall + time};
        std::uniform_int_distribution<std::uint64_t> share(1, 2 * (time / 1ns) / users);
        for (hetsched_total &total : totals_) {
            const std::uint64_t busy = share(chance_);
            total.busy_ns += busy;
            total.outside_ns += busy / 10;
            total.wait_ns += time / 1ns - busy;
            total.memory_wait_ns += share(chance_);
            total.memory_mib_ms += 800 * (time / 1ms);
            busy_ += Time(busy);
        }
    }

    records::WallTime end_;
    records::Moment now_;
    std::vector<hetsched_total> totals_{std::size_t{users} * cards};
    std::uint64_t last_id_ = 0;
    unsigned last_job_ = 1'000'000;
    std::mt19937_64 chance_;
    Time busy_{};
};

double recorded_seconds(const Host &host, const std::string &folder) {
    double seconds = 0;
    for (const nlohmann::json &row :
         nlohmann::json::parse(host.must({"usage", "--state-dir", folder, "--json"}))) {
        seconds += row.at("device_seconds").get<double>();
    }
    return seconds;
}

void year_of_usage(const Host &host, const Record &record) {
    const std::string &path = host.dir().path();
    const records::StateFolder folder(path);
    const double used = BusyYear(std::chrono::floor<std::chrono::hours>(records::wall_time()))
                            .record({folder, "boot"});
    if (std::abs(recorded_seconds(host, path) / used - 1) > 1e-9) {
        throw std::runtime_error("the records do not add up to the year's use");
    }
    const auto bytes = std::filesystem::file_size(folder.file(records::database_name));
    record("size",
           {static_cast<double>(bytes) / 1e6, 200, "the limit", "MB", {Target::at_most, 200}});
    for (const std::string by : {"user", "cgroup", "unit"}) {
        std::vector<double> times;
        for (int round = 0; round < 5; ++round) {
            const Time start = now();
            host.must({"usage", "--state-dir", path, "--since", "1w", "--by", by});
            times.push_back((now() - start) / one_s);
        }
        record("week-by-" + by, {percentile(times, 50), 1, "the limit", "s", {Target::at_most, 1}});
    }
}

/// Programs that saturate a card for 30 s, of which 2 s have no host. Their own timing is the time
/// in which any of them is in a step. That includes the switches between them, as charges do; their
/// kernels alone, 20 of 1.4 ms for each step, leave those out.
void usage_across_restart(unsigned count, const Record &record) {
    Host host(Host::Kind::serve);
    if (access(support::program("../tests/cuda-tenant").c_str(), X_OK) != 0) {
        throw Skip("the simulated card needs the CUDA toolkit's header");
    }
    const support::CardPrograms programs(host);
    host.kill_serve(SIGTERM);
    const std::string folder = host.dir().file("state");
    const auto start_serve = [&] {
        Process serve = Process::spawn(
            {support::program("hetsched-ctl"), "serve", "--state-dir", folder}, programs.options());
        if (!support::eventually([&] { return host.ctl({"status"}).status == 0; })) {
            throw std::runtime_error("serve did not start: " + serve.err());
        }
        return serve;
    };
    Process serve = start_serve();
    support::SimulatedCard card;
    std::vector<support::Tenant> tenants;
    tenants.reserve(count);
    for (unsigned user = 0; user < count; ++user) {
        tenants.emplace_back(programs, card,
                             support::TenantPlan{.work = "matmul", .uid = as_user(user).uid});
    }
    std::this_thread::sleep_for(14s);
    for (const support::Tenant &tenant : tenants) {
        tenant.wait_for_steps(1);
    }
    serve.signal(SIGTERM);
    serve.finish();
    std::this_thread::sleep_for(2s);
    serve = start_serve();
    std::this_thread::sleep_for(14s);

    for (const support::Tenant &tenant : tenants) {
        tenant.process().signal(SIGTERM);
    }
    std::vector<std::pair<Time, Time>> steps;
    for (const support::Tenant &tenant : tenants) {
        tenant.process().finish();
        for (const auto &[ended, length] : tenant.steps()) {
            steps.emplace_back(ended - length, ended);
        }
    }
    std::ranges::sort(steps);
    Time busy{};
    Time reached{};
    for (const auto &[began, ended] : steps) {
        busy += std::max(ended, reached) - std::max(began, reached);
        reached = std::max(ended, reached);
    }
    const double recorded = recorded_seconds(host, folder);
    const double own = busy / one_s;
    const double kernels = static_cast<double>(steps.size()) * (20 * 1400us / one_s);
    record("timing", {recorded, own, "their own timing", "s", {Target::within, own / 100}, true});
    record("kernels", {recorded, kernels, "their kernels alone", "s", {}, true});
}

std::vector<Benchmark> usage_benchmarks() {
    const auto restart = [](unsigned count) {
        return [=](const Host &, const Record &record) { usage_across_restart(count, record); };
    };
    return {{"machine/usage/year", on_machine, year_of_usage},
            {"machine/usage/restart/one-user", on_serve, restart(1)},
            {"machine/usage/restart/two-users", on_serve, restart(2)}};
}

const Suite usage_suite(usage_benchmarks);

} // namespace
} // namespace hetsched::bench
