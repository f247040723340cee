// SPDX-License-Identifier: MIT
// The heat solver as a task. Its state is the whole plate, which stays on a device between steps.
#include "heat.hpp"

#include "heat_sweep.hpp"

#include <hetsched/hetsched.hpp>

#include <algorithm>

namespace examples {
namespace {

using Clock = std::chrono::steady_clock;

/// A sweep is bound by memory bandwidth, and a GPU has some forty times that of one core.
constexpr unsigned gpu_affinity = 40;

struct State {
    std::uint64_t sweep = 0; ///< the next
    std::vector<float> cells;

    void serialize(auto &archive) { archive(sweep, cells); }
};

template <typename Device> class OnDevice {
  public:
    OnDevice(Device &device, const HeatProblem &problem, std::span<const float> cells)
        : device_(device), problem_(problem), now_(device.upload(cells)),
          next_(device.template allocate<float>(cells.size())) {}

    /// With no cells, this launches the kernel with nothing to do.
    void sweep(std::uint64_t number) {
        const heat::Torch torch = heat::torch_at(problem_, number);
        launch_on(device_, heat::kernel(), heat::range(problem_), next_, now_,
                  now_.size() != 0 ? problem_.width : 0U, torch.x, torch.y, torch.radius,
                  HeatProblem::hot);
        std::swap(now_, next_);
    }

    /// Runs as many sweeps as should fill a step, and at most twice as many as the step before.
    hetsched::Progress step(State &state) {
        const auto start = Clock::now();
        const std::uint64_t count = std::min(sweeps_per_step_, problem_.sweeps - state.sweep);
        for (std::uint64_t i = 0; i < count; ++i) {
            sweep(state.sweep + i);
        }
        device_.finish();
        state.sweep += count;
        const auto taken = std::max(Clock::now() - start, Clock::duration(1));
        sweeps_per_step_ =
            std::clamp<std::uint64_t>(count * problem_.step / taken, 1, 2 * sweeps_per_step_);
        return {state.sweep, problem_.sweeps};
    }

    void save(State &state) const { now_.read(state.cells); }

  private:
    using Cells = decltype(std::declval<Device &>().template allocate<float>(0));

    Device &device_;
    const HeatProblem &problem_;
    Cells now_;
    Cells next_;
    std::uint64_t sweeps_per_step_ = 1;
};

} // namespace

HeatResult solve_heat(const HeatProblem &problem, const hetsched::Options &options) {
    using std::to_string;
    if (std::min(problem.width, problem.height) == 0 ||
        std::max(problem.width, problem.height) > HeatProblem::longest_side) {
        throw std::invalid_argument("a side of the plate is out of range; give 1 to " +
                                    to_string(HeatProblem::longest_side) + " cells");
    }

    hetsched::Task<State> task("heat");
    task.problem("heat --size " + to_string(problem.width) + 'x' + to_string(problem.height) +
                 " --steps " + to_string(problem.sweeps));
    std::vector<float> spare;
    task.on_cpu([&](State &state) {
        if (state.sweep < problem.sweeps) {
            heat::sweep_on_cpu(problem, state.sweep++, state.cells, spare);
        }
        return hetsched::Progress{state.sweep, problem.sweeps};
    });
    const auto load = [&](auto &device, const State &state) {
        return OnDevice(device, problem, state.cells);
    };
    const auto step = [](auto &, State &state, auto &plate) { return plate.step(state); };
    const auto save = [](auto &, State &state, auto &plate) { plate.save(state); };
    task.on_opencl(opencl_source(heat::kernel()), load, step, save);
    task.warm_up_opencl([&](auto &device) { OnDevice(device, problem, {}).sweep(0); });
    task.on_cuda(cuda_source(heat::kernel()), load, step, save);
    task.affinity(hetsched::Kind::cpu, 2);
    task.affinity(hetsched::Kind::opencl, 2 * gpu_affinity, 1);
    task.affinity(hetsched::Kind::cuda, 2 * gpu_affinity + 1); // first, on a card that has both

    State state;
    state.cells.assign(std::size_t{problem.width} * problem.height, HeatProblem::cold);
    const std::size_t memory = 2 * std::span(state.cells).size_bytes();
    auto report = task.run(state, hetsched::Options(options).memory(memory));
    return {std::move(state.cells), std::move(report)};
}

} // namespace examples
