// SPDX-License-Identifier: MIT
// What NVML's double says about the processes on a simulated card.
#pragma once

#include "cuda/double/card/shared_model.hpp"

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include <map>
#include <optional>
#include <vector>

namespace cuda_double::card {

using namespace std::chrono_literals;

inline std::optional<SharedModel> simulated;

/// Zero if there is none.
inline unsigned mps_server() {
    const char *pid = std::getenv("NVML_DOUBLE_MPS");
    return pid != nullptr ? std::atoi(pid) : 0;
}

inline std::vector<Model::Context> contexts_on(int card) {
    std::vector<Model::Context> open;
    if (simulated) {
        const auto model = simulated->lock();
        model->advance(real_time());
        for (int index = 0; index < model->contexts(); ++index) {
            if (const auto &context = model->context(index); context.open && context.card == card) {
                open.push_back(context);
            }
        }
    }
    return open;
}

inline std::vector<nvmlProcessInfo_v2_t> simulated_processes(int card) {
    std::vector<nvmlProcessInfo_v2_t> all;
    for (const Model::Context &context : contexts_on(card)) {
        all.push_back({static_cast<unsigned>(context.pid), 64 << 20, ~0U, ~0U});
    }
    return all;
}

/// Over the periods that ended after `since`. Timestamps are on the steady clock.
inline std::vector<nvmlProcessUtilizationSample_t> utilizations(int card, Time since) {
    const Time::rep end = real_time() / sample_period;
    const Time::rep first = std::max(since / sample_period, end - samples_kept + 1);
    std::map<unsigned, Model::Context::Sample> sums; // with the latest period
    for (const Model::Context &context : contexts_on(card)) {
        for (const auto &[period, busy] : context.samples) {
            if (period >= first && period < end) {
                auto &sum = sums[mps_server() != 0 ? mps_server() : context.pid];
                sum = {std::max(sum.period, period), sum.busy + busy};
            }
        }
    }
    std::vector<nvmlProcessUtilizationSample_t> all;
    for (const auto &[pid, sum] : sums) {
        const Time whole = (end - first) * sample_period;
        all.push_back({pid, static_cast<unsigned long long>((sum.period + 1) * sample_period / 1us),
                       static_cast<unsigned>((100 * sum.busy + whole / 2) / whole), 0, 0, 0});
    }
    return all;
}

} // namespace cuda_double::card
