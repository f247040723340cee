// SPDX-License-Identifier: MIT
#include "bench/sharing/contest.hpp"

#include <unistd.h>

#include <list>
#include <sstream>

namespace hetsched::bench {
namespace {

using support::Tenant;
using support::card::Parameters;

/// With the middle. Between them, these have every pair of extremes of slice, switch and idle wait.
constexpr const char *default_corners = "mid,LLLL,LHHH,HLHL,HHLH";

Parameters corner_parameters(const std::string &name) {
    if (name == "mid") {
        return {};
    }
    if (name.size() != 4 || name.find_first_not_of("LH") != std::string::npos) {
        throw std::runtime_error("SHARING_CORNERS has '" + name +
                                 "'; give all, or a list such as " + default_corners);
    }
    const auto pick = [&](int which, Time low, Time high) {
        return name[which] == 'L' ? low : high;
    };
    return {pick(0, 500us, 4ms), pick(1, 25us, 250us), pick(2, 0us, 1ms), pick(3, 3us, 8us)};
}

std::vector<std::string> corner_names() {
    const char *given = std::getenv("SHARING_CORNERS");
    std::vector<std::string> names;
    if (given != nullptr && given == std::string_view("all")) {
        names.emplace_back("mid");
        for (unsigned bits = 0; bits < 16; ++bits) {
            names.push_back(
                {"LH"[bits >> 3], "LH"[bits >> 2 & 1], "LH"[bits >> 1 & 1], "LH"[bits & 1]});
        }
        return names;
    }
    std::istringstream list(given != nullptr && *given != '\0' ? given : default_corners);
    for (std::string name; std::getline(list, name, ',');) {
        names.push_back(name);
    }
    return names;
}

void add_steps(Outcome &outcome, const Tenant &tenant, Time begin, Time end) {
    Time last = begin;
    for (const Tenant::Step &step : tenant.steps()) {
        if (step.ended >= begin && step.ended <= end) {
            outcome.steps.push_back(step.length / one_ms);
            outcome.longest_stall = std::max(outcome.longest_stall, step.ended - last);
            last = step.ended;
        }
    }
    outcome.longest_stall = std::max(outcome.longest_stall, end - last);
}

} // namespace

Contest::Contest(const Host &its_host, const Parameters &corner, int cards)
    : host(its_host), parameters(corner), programs_(host, cards) {}

std::vector<Outcome> Contest::run(Side side, const Plans &plans, Time length) const {
    support::SimulatedCard card(parameters);
    std::list<Tenant> tenants;
    for (support::TenantPlan plan : plans) {
        plan.scheduled = side == scheduled;
        tenants.emplace_back(programs_, card, plan);
    }
    // A tenant that is starved from the start is a result, not a failure.
    for (const Tenant &tenant : tenants) {
        static_cast<void>(support::eventually(
            [&] {
                tenant.check();
                return tenant.usage().kernels != 0 || !tenant.process().out().empty();
            },
            5s));
    }
    std::this_thread::sleep_for(side == scheduled ? 300ms : 50ms);

    std::vector<Time> before;
    const Time begin = now();
    for (const Tenant &tenant : tenants) {
        before.push_back(tenant.usage().computing);
    }
    std::this_thread::sleep_for(window(length));
    const Time end = now();
    std::vector<Outcome> outcomes;
    for (const Tenant &tenant : tenants) {
        const support::card::Usage usage = tenant.usage();
        outcomes.push_back(
            {(usage.computing - before[outcomes.size()]) / one_ns / ((end - begin) / one_ns),
             static_cast<double>(usage.timeouts)});
    }
    for (auto outcome = outcomes.begin(); const Tenant &tenant : tenants) {
        tenant.check();
        add_steps(*outcome++, tenant, begin, end);
    }
    return outcomes;
}

double Contest::demand(const support::TenantPlan &plan) {
    double &known = demands_[{plan.work, plan.ranks}];
    if (known == 0) {
        known = run(driver, {{.work = plan.work, .ranks = plan.ranks}}, 300ms)[0].device;
    }
    return known;
}

// Every step of a kind of work computes for the same time, so device time measures progress, and
// more finely than steps do.
std::vector<double> Contest::shares(const Plans &plans, const std::vector<Outcome> &outcomes) {
    std::vector<double> all;
    for (const support::TenantPlan &plan : plans) {
        all.push_back(outcomes.at(all.size()).device / demand(plan));
    }
    return all;
}

uid_t uid_of(unsigned user) {
    return as_user(user).uid.value_or(0);
}

Time window(Time length) {
    const char *given = std::getenv("SHARING_TIME");
    char *rest = nullptr;
    const double factor = given != nullptr ? std::strtod(given, &rest) : 1;
    if (given != nullptr && (*rest != '\0' || !(factor > 0))) {
        throw std::runtime_error("SHARING_TIME must be a factor above zero, such as 0.5");
    }
    return duration_cast<Time>(length * factor);
}

void add_at_corners(std::vector<Benchmark> &list, const std::string &name, const Scene &scene,
                    int cards) {
    const std::string prefix = "sharing/" + name + "/sim-";
    for (const std::string &corner : corner_names()) {
        const auto run = [=, parameters = corner_parameters(corner)](const Host &host,
                                                                     const Record &record) {
            if (access(support::program("../tests/cuda-tenant").c_str(), X_OK) != 0) {
                throw Skip("the simulated card needs the CUDA toolkit's header");
            }
            Contest contest(host, parameters, cards);
            scene(contest, [&](const std::string &detail, Figure figure) {
                figure.simulated = true;
                record(detail, figure);
            });
        };
        list.push_back({prefix + corner, on_serve, run});
    }
}

} // namespace hetsched::bench
