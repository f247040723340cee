// SPDX-License-Identifier: MIT
// A user who bypasses the scheduler with four processes, against one who does not.
#include "bench/sharing/contest.hpp"

#include <list>

namespace hetsched::bench {
namespace {

/// The outsider's part of all the steps that end in `length`, in percent, from a common start.
double outsiders_share(const char *policy, const std::string &work, Time length) {
    Host host(Host::Kind::serve);
    const support::CardPrograms programs(host);
    support::SimulatedCard card;
    support::watch_card(host, programs, card);
    host.must({"unit", "set", "gpu0", "--outsiders", policy});

    std::list<support::Tenant> tenants;
    tenants.emplace_back(programs, card, support::TenantPlan{.work = work, .uid = uid_of(0)});
    for (int process = 0; process < 4; ++process) {
        tenants.emplace_back(
            programs, card,
            support::TenantPlan{
                .work = work, .uid = uid_of(1), .scheduled = false, .stoppable = true});
    }
    for (const support::Tenant &tenant : tenants) {
        tenant.wait_for_steps(1);
    }
    const Time begin = now();
    std::this_thread::sleep_for(length);

    std::ptrdiff_t outside = 0;
    std::ptrdiff_t all = 0;
    for (const support::Tenant &tenant : tenants) {
        tenant.check();
        const auto steps = std::ranges::count_if(tenant.steps(), [&](const auto &step) {
            return step.ended > begin && step.ended <= begin + length;
        });
        all += steps;
        outside += &tenant != &tenants.front() ? steps : 0;
    }
    return 100.0 * static_cast<double>(outside) / static_cast<double>(all);
}

std::vector<Benchmark> outsider_benchmarks() {
    const auto throttled = [](const char *work) {
        return [=](const Host &, const Record &record) {
            record("throttle", {outsiders_share("throttle", work, 30s),
                                50,
                                "an equal share",
                                "%",
                                {Target::within, 10},
                                true});
            record("report",
                   {outsiders_share("report", work, 5s), 50, "an equal share", "%", {}, true});
        };
    };
    return {{"machine/outsider/matmul", on_serve, throttled("matmul")},
            {"machine/outsider/long-kernels", on_serve, throttled("long")}};
}

const Suite outsider_suite(outsider_benchmarks);

} // namespace
} // namespace hetsched::bench
