// SPDX-License-Identifier: MIT
// Trial division as a task.
#include "factor.hpp"

#include "factor_fpga.hpp"
#include "factor_scan.hpp"
#include "first_hit.hpp"
#include "step_sizer.hpp"

#include <hetsched/hetsched.hpp>

#include <cmath>

namespace examples {
namespace {

/// GPUs have no instruction for dividing 64-bit integers, so they gain less here than from MD5.
constexpr unsigned factor_gpu_affinity = 20 * core_affinity;

std::uint64_t square_root(std::uint64_t number) {
    auto root = std::min<std::uint64_t>(
        static_cast<std::uint64_t>(std::sqrt(static_cast<double>(number))) + 1, UINT32_MAX);
    while (root * root > number) {
        --root;
    }
    return root;
}

struct FactorState {
    std::uint64_t remainder = 1; ///< has no factor in the turns before `turn`
    std::uint64_t turn = 0;
    std::vector<std::uint64_t> factors;

    void serialize(auto &archive) { archive(remainder, turn, factors); }

    /// The turns that reach the remainder's square root.
    [[nodiscard]] std::uint64_t turns() const { return square_root(remainder) / wheel::size + 1; }

    /// Divides out the factors in the next turn.
    void take_factors() {
        const std::uint64_t start = turn++ * wheel::size;
        for (auto divisor = std::max<std::uint64_t>(start, 2); divisor < start + wheel::size;
             ++divisor) {
            for (; remainder > 1 && remainder % divisor == 0; remainder /= divisor) {
                factors.push_back(divisor);
            }
        }
    }
};

} // namespace

FactorResult factor(std::uint64_t number, const hetsched::Options &options,
                    std::chrono::microseconds step) {
    StepSizer sizer(step);
    const auto advance = [&](FactorState &state, const void *device, auto scan) {
        const auto [passed, hit] = sizer.step(device, state.turns() - state.turn, scan);
        state.turn += passed;
        if (hit) {
            state.take_factors();
        }
        return hetsched::Progress{state.turn * wheel::size,
                                  std::max(state.turn, state.turns()) * wheel::size};
    };

    hetsched::Task<FactorState> task("factor");
    task.problem("factor " + std::to_string(number));
    task.on_cpu([&](FactorState &state) {
        return advance(state, nullptr, [&](std::uint32_t count) {
            return wheel::scan_on_cpu(state.remainder, state.turn, count);
        });
    });
    const auto load = [](auto &device, const FactorState &) { return FirstHit(device); };
    const auto device_step = [&](auto &device, FactorState &state, auto &first_hit) {
        return advance(state, &device, [&](std::uint32_t count) {
            return first_hit.scan("scan", count, state.turn, state.remainder);
        });
    };
    const auto save = [](auto &, FactorState &, auto &) {}; // each step brings its result back
    task.on_opencl(wheel::opencl_source(), load, device_step, save);
    task.warm_up_opencl(
        [](auto &device) { FirstHit(device).scan("scan", 0, std::uint64_t{0}, std::uint64_t{1}); });
    task.on_cuda(wheel::cuda_source(), load, device_step, save);
    task.on_fpga(
        wheel::fpga_image(),
        [](auto &device, const FactorState &) { return wheel::begin_turn(device); },
        [&](auto &device, FactorState &state, WipeOnExit &) {
            return advance(state, &device, [&](std::uint32_t count) {
                return wheel::scan_on_fpga(device, state.remainder, state.turn, count);
            });
        },
        save);
    task.affinity(hetsched::Kind::cpu, core_affinity);
    task.affinity(hetsched::Kind::opencl, factor_gpu_affinity, cpu_device_affinity());
    task.affinity(hetsched::Kind::cuda, factor_gpu_affinity + 1); // first, on a card that has both
    task.affinity(hetsched::Kind::fpga, core_affinity, 1);

    FactorState state;
    state.remainder = number;
    const auto report = task.run(state, options);
    if (state.remainder > 1) {
        state.factors.push_back(state.remainder);
    }
    return {state.factors, report};
}

} // namespace examples
