// SPDX-License-Identifier: MIT
// libhetsched for programs that migrate between units. Needs C++20 and cereal's headers; link with
// -lhetsched. The library never exits and never writes to standard output.
#pragma once

#include <hetsched/cuda.hpp>
#include <hetsched/error.hpp>
#include <hetsched/fpga.hpp>
#include <hetsched/opencl.hpp>
#include <hetsched/options.hpp>
#include <hetsched/report.hpp>
#include <hetsched/untyped.hpp>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace hetsched {

/// Work that can stop after any step and carry on elsewhere: code for one or more kinds of unit.
///
/// State is all that a step needs to know of the steps before it. It has a cereal `serialize`
/// function, and only the members which that function lists survive a migration; the rest are
/// default-constructed. The functions given here are copied, and are called as const in the thread
/// of run().
///
/// Once it is set up, any number of threads may run one Task at a time, each with its own state.
template <typename State> class Task {
    static_assert(std::default_initializable<State> && std::movable<State>,
                  "a task's state needs a default constructor, and must be movable");

  public:
    /// The name is shown in status; the default is the program's.
    explicit Task(std::string name = {}) : task_(std::move(name)) {}

    /// CPU code that works on the state itself: `Progress step(State &)`.
    template <typename Step> Task &on_cpu(Step step) {
        task_.on_cpu(loader<void>([](const State &) { return 0; },
                                  [step = std::move(step)](State &s, int) { return step(s); },
                                  [](State &, int) {}),
                     true);
        return *this;
    }

    /// CPU code that keeps a working copy of the state, of any type W:
    /// `W load(const State &)`, `Progress step(State &, W &)`, `void save(State &, W &)`.
    template <typename Load, typename Step, typename Save>
    Task &on_cpu(Load load, Step step, Save save) {
        task_.on_cpu(loader<void>(std::move(load), std::move(step), std::move(save)), false);
        return *this;
    }

    /// OpenCL code. W is whatever owns the buffers, and lives while the state is on the device:
    /// `W load(opencl::Device &, const State &)`, `Progress step(opencl::Device &, State &, W &)`,
    /// `void save(opencl::Device &, State &, W &)`.
    template <typename Load, typename Step, typename Save>
    Task &on_opencl(const opencl::Source &source, Load load, Step step, Save save) {
        task_.on_opencl(source,
                        loader<opencl::Device>(std::move(load), std::move(step), std::move(save)));
        return *this;
    }

    /// Some drivers finish compiling at a kernel's first launch. This function launches the kernels
    /// with nothing to do. It runs once for each device and source in a process, with no unit held.
    Task &warm_up_opencl(std::function<void(opencl::Device &)> warm_up) {
        task_.warm_up_opencl(std::move(warm_up));
        return *this;
    }

    /// CUDA code: as on_opencl(), with a cuda::Device.
    template <typename Load, typename Step, typename Save>
    Task &on_cuda(const cuda::Source &source, Load load, Step step, Save save) {
        task_.on_cuda(source,
                      loader<cuda::Device>(std::move(load), std::move(step), std::move(save)));
        return *this;
    }

    /// Code for an FPGA that holds `image`: as on_opencl(), with an fpga::Device. The next task may
    /// replace the image, so the state is saved before every yield.
    template <typename Load, typename Step, typename Save>
    Task &on_fpga(const fpga::Image &image, Load load, Step step, Save save) {
        task_.on_fpga(image,
                      loader<fpga::Device>(std::move(load), std::move(step), std::move(save)));
        return *this;
    }

    /// Names the problem, so that a state file saved for another is refused. Give everything that
    /// the result depends on. Without it, the state that the first run started from stands for the
    /// problem.
    Task &problem(std::string description) {
        task_.problem(std::move(description));
        return *this;
    }

    /// The task's speed on a kind, relative to its others: 1 to 10000. It guides placement until
    /// rates have been measured. The default is 1 on a CPU, however reached, and 10 elsewhere.
    Task &affinity(Kind kind, unsigned speed) { return affinity(kind, speed, speed); }

    /// The same, with the speed for a machine where all of the kind's devices are really its CPU.
    Task &affinity(Kind kind, unsigned speed, unsigned speed_on_a_cpu) {
        task_.affinity(kind, speed, speed_on_a_cpu);
        return *this;
    }

    /// Whether the task has code for one of units(), and the options allow it. Opens no device.
    [[nodiscard]] bool can_use(const UnitInfo &unit, const Options &options = {}) const {
        return task_.can_use(unit, options);
    }

    /// Runs steps, at least one, until one reports the end; `state` then holds the result.
    /// If a load, step or save throws Errc::device or std::bad_alloc, the task goes back to its
    /// last good state and carries on with another unit; so steps may be repeated. Throws Error, or
    /// what the task's code throws. It then holds no unit and no device memory, and `state` is the
    /// last good one or as the code left it. A state file gets the last good one.
    Report run(State &state, const Options &options = {}) const {
        return task_.run({std::addressof(state), &write, &read}, options);
    }

  private:
    template <typename Load, typename Step, typename Save> struct Code {
        Load load;
        Step step;
        Save save;
    };

    /// `Device` is the type of each function's first argument, or void if they take none.
    template <typename Device, typename Functions> class Loaded final : public untyped::Loaded {
      public:
        Loaded(const Functions &code, Device *device, State &state)
            : code_(code), device_(device), state_(state),
              working_(call(code.load, device, std::as_const(state))) {}

        Progress step() override { return call(code_.step, device_, state_, working_); }
        void save() override { call(code_.save, device_, state_, working_); }

      private:
        template <typename F, typename... Args>
        static auto call(const F &function, [[maybe_unused]] Device *device, Args &...args) {
            if constexpr (std::is_void_v<Device>) {
                return function(args...);
            } else {
                return function(*device, args...);
            }
        }

        const Functions &code_;
        Device *device_;
        State &state_;
        decltype(call(code_.load, device_, std::as_const(state_))) working_;
    };

    template <typename Device, typename Load, typename Step, typename Save>
    static untyped::Loader loader(Load load, Step step, Save save) {
        using Functions = Code<Load, Step, Save>;
        auto code = std::make_shared<const Functions>(
            Functions{std::move(load), std::move(step), std::move(save)});
        return [code](void *device, void *state) {
            return std::make_unique<Loaded<Device, Functions>>(*code, static_cast<Device *>(device),
                                                               *static_cast<State *>(state));
        };
    }

    static void write(const void *object, std::ostream &to) {
        cereal::PortableBinaryOutputArchive archive(to);
        archive(*static_cast<const State *>(object));
    }

    static void read(void *object, std::istream &from) {
        const auto fresh = std::make_unique<State>();
        {
            cereal::PortableBinaryInputArchive archive(from);
            archive(*fresh);
        }
        *static_cast<State *>(object) = std::move(*fresh);
    }

    untyped::Task task_;
};

} // namespace hetsched
