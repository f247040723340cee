// SPDX-License-Identifier: MIT
// hetsched-ctl slurm-rules, which Slurm's hooks call
#include "control/command.hpp"

#include "base/abi.hpp"
#include "control/host.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/slurm/cards.hpp"
#include "hetsched-ctl/slurm/config_file.hpp"

#include <algorithm>
#include <numeric>

namespace hetsched::ctl {
namespace slurm {
namespace {

struct Job {
    std::vector<std::uint32_t> cards; ///< Slurm's numbers
    /// On all of them together; nothing if it has them whole.
    std::optional<std::uint64_t> shards;
};

struct Entitlement {
    std::uint64_t weight = 1;
    double memory = 1; ///< the part of a card
};

Entitlement entitlement(const Job &job, const Cards &cards) {
    std::vector<std::uint64_t> sizes = cards.shards;
    std::erase(sizes, 0);
    if (sizes.empty()) {
        return {.weight = job.cards.size()};
    }
    const auto [smallest, largest] = std::ranges::minmax(sizes);
    // Slurm gives a job with no shards no card, so using one all the same must not pay.
    if (job.shards == 0) {
        return {.memory = 1 / static_cast<double>(largest)};
    }

    // Where a card's shards are not known, the doubt goes in the job's favour.
    std::uint64_t all = 0;
    std::uint64_t fewest = job.cards.empty() ? smallest : largest;
    for (const std::uint32_t card : job.cards) {
        const bool known = cards.numbered && card < cards.shards.size() && cards.shards[card] != 0;
        all += known ? cards.shards[card] : largest;
        fewest = std::min(fewest, known ? cards.shards[card] : smallest);
    }
    all = job.cards.empty() ? largest : all;
    if (!job.shards) {
        return {.weight = all};
    }
    // Slurm does not say how it has spread the shards, so this is the most that one card can have.
    const std::uint64_t elsewhere = std::clamp<std::uint64_t>(job.cards.size(), 1, *job.shards) - 1;
    return {std::min(*job.shards, all),
            static_cast<double>(*job.shards - elsewhere) / static_cast<double>(fewest)};
}

bool is_card(const hetsched_unit &unit) {
    const auto is = [&](hetsched_kind kind) { return (unit.kinds & 1U << kind) != 0; };
    return (is(HETSCHED_KIND_CUDA) || is(HETSCHED_KIND_OPENCL)) && !is(HETSCHED_KIND_FPGA) &&
           !is(HETSCHED_KIND_CPU);
}

Job job_from_arguments(const Arguments &arguments) {
    constexpr std::uint32_t most = 999'999'999;
    Job job;
    if (arguments.at("--shards") != "whole") {
        job.shards = parse_number("--shards", arguments.at("--shards"), 0, most);
    }
    for (const std::string &card :
         split(arguments.has("--cards") ? arguments.at("--cards") : "", ',')) {
        job.cards.push_back(parse_number("--cards", card, 0, most));
    }
    return job;
}

/// The weight is printed even if the host does not answer, to be applied when it is back.
void print_job_rules(const Arguments &arguments) {
    const Job job = job_from_arguments(arguments);
    std::vector<hetsched_unit> units;
    bool counts_memory = false;
    std::exception_ptr no_host;
    try {
        Host host;
        counts_memory = (host.info().features & HETSCHED_FEATURE_FOOTPRINTS) != 0;
        std::ranges::copy_if(host.units(), std::back_inserter(units), is_card);
    } catch (const std::runtime_error &) {
        no_host = std::current_exception();
    }

    const auto [weight, memory] =
        entitlement(job, read_cards(arguments.at("--config"), arguments.at("--node"),
                                    std::max<std::size_t>(units.size(), 1)));
    fmt::print("weight {}\n", std::clamp<std::uint64_t>(weight, 1, HETSCHED_MAX_WEIGHT));
    if (no_host) {
        std::rethrow_exception(no_host);
    }
    // The limit is on every card, so it does not matter which unit stands for the job's own.
    for (const hetsched_unit &unit : units) {
        if (unit.memory == 0 || !counts_memory) {
            continue;
        }
        const double kib = static_cast<double>(unit.memory >> 10) * std::min(memory, 1.0);
        fmt::print("limit --unit {} {}\n", detail::text(unit.name),
                   memory < 1 ? fmt::format("--memory {}K", std::max(std::uint64_t(kib), 1UL))
                              : "--forget");
    }
}

} // namespace
} // namespace slurm

Command slurm_rules_command() {
    return {"slurm-rules",
            "Print a Slurm job's weight and limits",
            {{"--config", "FILE", "slurm.conf, with gres.conf beside it", true},
             {"--node", "NAME", "This node's name there", true},
             {"--shards", "COUNT", "The job's shards here, or whole for whole cards", true},
             {"--cards", "LIST", "Slurm's numbers for its cards, as in 0,1"}},
            slurm::print_job_rules};
}

} // namespace hetsched::ctl
