// SPDX-License-Identifier: MIT
#include "control/plan/request.hpp"

#include "control/format.hpp"
#include "control/parse.hpp"
#include "plan/bound.hpp"
#include "plan/check.hpp"
#include "plan/independent.hpp"

#include <charconv>

namespace hetsched::ctl {

struct PlanAlgorithm {
    const char *name;
    plan::Schedule (*for_graphs)(const plan::Workload &) = nullptr;
    std::optional<plan::batch::Rule> rule{}; ///< if neither is set, the algorithm is `best`
};

namespace {

using namespace std::chrono_literals;

const std::array<PlanAlgorithm, 8> algorithms{{{"heft", plan::heft},
                                               {"cpop", plan::cpop},
                                               {"peft", plan::peft},
                                               {"migheft", plan::migheft},
                                               {"minmin", nullptr, plan::batch::Rule::minmin},
                                               {"maxmin", nullptr, plan::batch::Rule::maxmin},
                                               {"sufferage", nullptr, plan::batch::Rule::sufferage},
                                               {"best"}}};

const PlanAlgorithm &parse_algorithm(const std::string &option, const std::string &value) {
    std::string names;
    for (const PlanAlgorithm &algorithm : algorithms) {
        if (value == algorithm.name) {
            return algorithm;
        }
        names.append(names.empty() ? "" : ", ").append(algorithm.name);
    }
    fail_usage("there is no algorithm {}; {} takes one of {}", quote(value), option, names);
}

std::uint64_t parse_count(const std::string &option, const std::string &value) {
    std::uint64_t count = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), count);
    if (error != std::errc() || end != value.data() + value.size()) {
        fail_usage("{} cannot be {}; give a whole number, 0 or more", option, quote(value));
    }
    return count;
}

/// A positive number, with an optional suffix as in parse_size().
double parse_rate(const std::string &option, const std::string &value, const char *example) {
    double rate = 0;
    std::string_view suffix = value;
    suffix.remove_prefix(std::from_chars(value.data(), value.data() + value.size(), rate).ptr -
                         value.data());
    const auto *const scale = std::ranges::find(size_scales, suffix, &Scale::suffix);
    rate *= scale != size_scales.end() ? static_cast<double>(scale->factor)
            : suffix.empty()           ? 1
                                       : 0;
    if (!(rate > 0 && rate <= plan::limits::time)) {
        fail_usage("{} cannot take {}; give {}", option, quote(value), example);
    }
    return rate;
}

plan::Platform parse_platform(const Arguments &arguments) {
    plan::Platform platform;
    if (arguments.has("--processors")) {
        platform.processors =
            parse_number("--processors", arguments.at("--processors"), 1, plan::limits::units);
    }
    if (arguments.has("--speeds")) {
        const std::string &list = arguments.at("--speeds");
        for (std::size_t start = 0; start <= list.size();) {
            const std::string speed = list.substr(start, list.find(',', start) - start);
            platform.speeds.push_back(
                parse_rate("--speeds", speed, "positive numbers, as in 1,1,2.5"));
            start += speed.size() + 1;
        }
        if (platform.processors.value_or(platform.speeds.size()) != platform.speeds.size()) {
            fail_usage(
                "--speeds lists {}, which is not what --processors says; give one of the two",
                counted(platform.speeds.size(), "unit"));
        }
    }
    if (arguments.has("--bandwidth")) {
        platform.bandwidth = parse_rate("--bandwidth", arguments.at("--bandwidth"),
                                        "bytes a second, as in 1e9 or 100M");
    }
    return platform;
}

plan::Search parse_search(const Arguments &arguments) {
    plan::Search search;
    if (arguments.has("--time") && arguments.has("--iterations")) {
        fail_usage("--time and --iterations both end the search; give one of the two");
    }
    if (arguments.has("--time")) {
        search.time =
            std::chrono::nanoseconds(parse_duration("--time", arguments.at("--time"), 0s, 24h));
    }
    search.iterations = arguments.parsed("--iterations", parse_count);
    search.seed = arguments.parsed("--seed", parse_count).value_or(search.seed);
    return search;
}

/// Runs each algorithm at most once, since the search starts from the batch planners' results.
class Planner {
  public:
    Planner(const plan::Workload &workload, plan::Search search, std::string device,
            PlanObserver &progress)
        : workload_(workload), search_(std::move(search)), device_(std::move(device)),
          progress_(progress) {}

    [[nodiscard]] bool applies(const PlanAlgorithm &algorithm) const {
        return !algorithm.rule || workload_.edges.empty();
    }

    void run(const PlanAlgorithm &algorithm) {
        const bool searches = algorithm.for_graphs == nullptr && !algorithm.rule;
        if (searches && results.empty()) {
            for (const PlanAlgorithm &other : algorithms) {
                if (other.rule && applies(other)) {
                    results.push_back(timed(other));
                }
            }
        }
        results.push_back(timed(algorithm));
    }

    std::vector<PlanResult> results;

  private:
    PlanResult timed(const PlanAlgorithm &algorithm) {
        progress_.set(algorithm.name);
        PlanResult planned{algorithm.name};
        const auto began = std::chrono::steady_clock::now();
        if (algorithm.for_graphs != nullptr) {
            planned.schedule = algorithm.for_graphs(workload_);
        } else if (algorithm.rule) {
            run_batch(*algorithm.rule, planned);
        } else {
            run_search(planned);
        }
        planned.seconds +=
            std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
        if (const auto faults = check(workload_, planned.schedule); !faults.empty()) {
            fail("{} made a plan in which {}; please report this, and try another --algorithm",
                 algorithm.name, faults.front());
        }
        return planned;
    }

    void run_batch(plan::batch::Rule rule, PlanResult &planned) {
        const plan::WholeTimes times(workload_);
        const auto watch = [&](std::size_t done, std::size_t total) {
            progress_.set(fmt::format("{}: {} of {} tasks", planned.algorithm, done, total));
        };
        const plan::batch::Computed computed = schedule_on(device_, rule, times.matrix(), watch);
        planned.schedule = times.schedule(computed.schedule);
        planned.device = computed.device;
    }

    void run_search(PlanResult &planned) {
        plan::Search search = search_;
        for (const PlanResult &earlier : results) {
            if (!earlier.device.empty()) {
                search.starts.push_back(earlier.schedule);
                planned.seconds += earlier.seconds;
            }
        }
        const std::chrono::duration<double> spent(planned.seconds);
        search.time -= std::min(search.time, std::chrono::ceil<std::chrono::nanoseconds>(spent));
        search.progress = [&](double fraction, double makespan) {
            progress_.set(fmt::format("best: {:.0f}%, makespan {:.10g}", 100 * fraction, makespan));
        };
        plan::Found found = best(workload_, search);
        planned.schedule = std::move(found.schedule);
        planned.iterations = found.iterations;
        planned.seed = search.seed;
    }

    const plan::Workload &workload_;
    plan::Search search_;
    std::string device_;
    PlanObserver &progress_;
};

/// The default is `best`, except for many independent tasks: `best` starts by running Max-Min and
/// Sufferage, whose time grows with the square of the number of tasks.
const PlanAlgorithm &default_algorithm(plan::Input &input, const Arguments &arguments) {
    const plan::Workload &workload = input.workload;
    const bool large =
        workload.edges.empty() && (workload.tasks > 8192 || workload.compute.size() > 1 << 20);
    if (large && !arguments.has("--time") && !arguments.has("--iterations")) {
        input.notes.emplace_back("this many independent tasks get minmin; --algorithm best takes "
                                 "longer, for a shorter plan");
        return parse_algorithm("", "minmin");
    }
    return algorithms.back();
}

void check_options_apply(const PlanAlgorithm &algorithm, plan::Input &input,
                         const Arguments &arguments) {
    const std::size_t edges = input.workload.edges.size();
    if (algorithm.rule && edges != 0) {
        fail_usage(
            "{} is for independent tasks, and {} has {}; choose heft, cpop, peft, migheft or best",
            algorithm.name, quote(arguments.at("FILE")), counted(edges, "edge"));
    }
    if (arguments.has("--device") && arguments.at("--device") != "cpu" &&
        arguments.at("--device") != "auto" && (edges != 0 || algorithm.for_graphs != nullptr)) {
        fail_usage("only minmin, maxmin and sufferage run on a device; leave out --device");
    }
    for (const char *option : {"--time", "--iterations", "--seed"}) {
        if (arguments.has(option) && &algorithm != &algorithms.back()) {
            input.notes.push_back(
                fmt::format("{} does not search, so {} changes nothing", algorithm.name, option));
        }
    }
}

const PlanAlgorithm *chosen_algorithm(const Arguments &arguments) {
    if (!arguments.has("--algorithm")) {
        return arguments.has("--compare") ? &algorithms.back() : nullptr;
    }
    if (arguments.has("--compare")) {
        fail_usage("--compare runs every algorithm; leave out --algorithm");
    }
    return &parse_algorithm("--algorithm", arguments.at("--algorithm"));
}

} // namespace

PlanRequest::PlanRequest(Arguments arguments)
    : arguments_(std::move(arguments)), algorithm_(chosen_algorithm(arguments_)),
      platform_(parse_platform(arguments_)), search_(parse_search(arguments_)) {}

PlanReport PlanRequest::run(plan::Input input, PlanObserver &observer) const {
    const bool compare = arguments_.has("--compare");
    const PlanAlgorithm &algorithm =
        algorithm_ != nullptr ? *algorithm_ : default_algorithm(input, arguments_);
    check_options_apply(algorithm, input, arguments_);
    for (const std::string &note : input.notes) {
        observer.note(note);
    }
    Planner planner(input.workload, search_,
                    arguments_.has("--device") ? arguments_.at("--device") : "auto", observer);
    for (const PlanAlgorithm &one : algorithms) {
        if (compare ? planner.applies(one) : &one == &algorithm) {
            planner.run(one);
        }
    }
    observer.set("finding the lower bound");
    // Rounding can put the bound slightly above an optimal plan's makespan.
    const double bound = std::min(lower_bound(input.workload, plan::Dag(input.workload)),
                                  planner.results.back().schedule.makespan());
    return {arguments_.at("FILE"), std::move(input), bound, std::move(planner.results), compare};
}

} // namespace hetsched::ctl
