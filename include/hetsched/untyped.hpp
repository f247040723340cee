// SPDX-License-Identifier: MIT
// What Task<State> hands to the library, with the types erased. Programs do not use it directly,
// but it is compiled into them: add to it, and change nothing.
#pragma once

#include <hetsched/cuda.hpp>
#include <hetsched/fpga.hpp>
#include <hetsched/opencl.hpp>
#include <hetsched/options.hpp>
#include <hetsched/report.hpp>
#include <hetsched/units.hpp>

#include <functional>
#include <iosfwd>
#include <memory>
#include <string>

namespace hetsched::detail {
struct Definition;
}

namespace hetsched::untyped {

/// A task's state in the CPU's memory, with its serializer.
struct State {
    void *object;
    void (*write)(const void *object, std::ostream &to);
    void (*read)(void *object, std::istream &from); ///< replaces the whole object
};

/// The state on a unit. The destructor frees it there.
class HETSCHED_EXPORT Loaded {
  public:
    Loaded() = default;
    Loaded(const Loaded &) = delete;
    Loaded &operator=(const Loaded &) = delete;
    virtual ~Loaded();

    virtual Progress step() = 0;
    virtual void save() = 0;
};

/// `device` points to the kind's own class, and is null for the CPU.
using Loader = std::function<std::unique_ptr<Loaded>(void *device, void *state)>;

class Task {
  public:
    HETSCHED_EXPORT explicit Task(std::string name);
    HETSCHED_EXPORT Task(const Task &other);
    HETSCHED_EXPORT Task &operator=(const Task &other);
    HETSCHED_EXPORT ~Task();

    /// `in_place`: steps work directly on the state object, so there is nothing to save.
    HETSCHED_EXPORT void on_cpu(Loader loader, bool in_place);
    HETSCHED_EXPORT void on_opencl(opencl::Source source, Loader loader);
    HETSCHED_EXPORT void warm_up_opencl(std::function<void(opencl::Device &)> warm_up);
    HETSCHED_EXPORT void on_cuda(cuda::Source source, Loader loader);
    HETSCHED_EXPORT void on_fpga(fpga::Image image, Loader loader);
    HETSCHED_EXPORT void problem(std::string description);
    HETSCHED_EXPORT void affinity(Kind kind, unsigned speed, unsigned speed_on_a_cpu);

    /// Called once the state has come from a file. It may change the state, or refuse it by
    /// throwing. The progress that it returns replaces the file's.
    HETSCHED_EXPORT void review_resumed(std::function<Progress()> review);

    [[nodiscard]] HETSCHED_EXPORT bool can_use(const UnitInfo &unit, const Options &options) const;
    [[nodiscard]] HETSCHED_EXPORT Report run(const State &state, const Options &options) const;

  private:
    detail::Definition *definition_;
};

} // namespace hetsched::untyped
