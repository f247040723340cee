// SPDX-License-Identifier: MIT
// Runs a Python task in the runtime's loop. `run` is a hetsched._run.Run.
#include "framework_backends.hpp"
#include "module.hpp"
#include "state.hpp"

#include "base/abi.hpp"
#include "runtime/task/run.hpp"
#include "runtime/task/stop_signals.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

namespace nb = nanobind;
using namespace nb::literals;

namespace hetsched::python {
namespace {

using Fields = nb::typed<nb::dict, nb::str, nb::any>;

/// A Python exception after which another unit may take over.
struct UnitFailure : Error {
    UnitFailure(const char *cause, std::exception_ptr thrown)
        : Error(Errc::device, cause), original(std::move(thrown)) {}

    std::exception_ptr original;
};

/// The runtime's calls to the task's code, which it makes without the GIL.
class Callbacks {
  public:
    Callbacks(Interpreter &interpreter, nb::handle run) : interpreter_(interpreter), run_(run) {}

    void load(unsigned kind, const FrameworkDevice &device) {
        on_unit([&] {
            run_.attr("load")(std::string(detail::kind_names[kind]), device.unit, device.handle);
        });
    }

    Progress step() {
        Progress progress{};
        on_unit([&] {
            progress = progress_from(run_.attr("step")());
            stopping_ = nb::cast<bool>(run_.attr("must_stop")());
        });
        return progress;
    }

    void save() {
        on_unit([&] { run_.attr("save")(); });
    }

    void abandon() noexcept {
        try {
            interpreter_.with_gil([&] { run_.attr("abandon")(); });
        } catch (...) {
            // An earlier exception is on its way.
        }
    }

    Progress resumed() {
        Progress progress{};
        interpreter_.with_gil([&] { progress = progress_from(run_.attr("resumed")()); });
        return progress;
    }

    [[nodiscard]] bool stopping() const { return stopping_; }

    /// During a wait, this runs Python's signal handlers. What they raise ends the run in order.
    bool cancelled() {
        try {
            interpreter_.with_gil([&] {
                if (PyErr_CheckSignals() != 0) {
                    throw nb::python_error();
                }
                stopping_ = stopping_ || nb::cast<bool>(run_.attr("must_stop")());
            });
        } catch (const nb::python_error &) {
            interruption_ = std::current_exception();
            stopping_ = true;
        }
        return stopping_;
    }

    void rethrow_interruption() const {
        if (interruption_) {
            std::rethrow_exception(interruption_);
        }
    }

    static Progress progress_from(nb::handle pair) {
        const auto [done, total] = nb::cast<std::pair<std::uint64_t, std::uint64_t>>(pair);
        return {done, total};
    }

  private:
    template <typename Call> void on_unit(Call call) {
        interpreter_.with_gil([&] {
            try {
                call();
            } catch (const nb::python_error &error) {
                const nb::object cause = run_.attr("unit_failure")(error.value());
                if (cause.is_none()) {
                    throw;
                }
                throw UnitFailure(nb::str(cause).c_str(), std::current_exception());
            }
        });
    }

    Interpreter &interpreter_;
    nb::handle run_;
    bool stopping_ = false;
    std::exception_ptr interruption_;
};

class LoadedState final : public untyped::Loaded {
  public:
    LoadedState(Callbacks &callbacks, unsigned kind, const FrameworkDevice &device)
        : callbacks_(callbacks) {
        callbacks.load(kind, device);
    }
    ~LoadedState() override {
        if (!saved_) {
            callbacks_.abandon();
        }
    }

    Progress step() override { return callbacks_.step(); }
    void save() override {
        callbacks_.save();
        saved_ = true;
    }

  private:
    Callbacks &callbacks_;
    bool saved_ = false;
};

detail::Definition define(Callbacks &callbacks, const std::map<std::string, unsigned> &speeds) {
    detail::Definition task;
    task.name = "Python task";
    task.uses_framework = true;
    task.review_resumed = [&callbacks] { return callbacks.resumed(); };
    for (const auto &[name, speed] : speeds) {
        const unsigned kind = detail::parse_kind(name).value();
        task.own_backends[kind] = framework_backend(kind);
        if (speed != 0) {
            task.affinity[kind] = {speed, speed};
        }
        task.loaders[kind] = [&callbacks, kind](void *device, void *) {
            return std::make_unique<LoadedState>(callbacks, kind,
                                                 *static_cast<FrameworkDevice *>(device));
        };
    }
    return task;
}

Fields describe(const detail::ReportData &report) {
    const auto seconds = [](auto time) { return std::chrono::duration<double>(time).count(); };
    nb::list units;
    for (const UnitReport &unit : report.units) {
        units.append(nb::make_tuple(unit.name,
                                    std::string(detail::kind_names[static_cast<int>(unit.kind)]),
                                    unit.visits, unit.steps, seconds(unit.time)));
    }
    Fields fields;
    fields["finished"] = report.finished;
    fields["scheduled"] = report.scheduled;
    fields["units"] = units;
    fields["migrations"] = report.migrations;
    fields["evictions"] = report.evictions;
    fields["recoveries"] = report.recoveries;
    fields["waited"] = seconds(report.waited);
    fields["elapsed"] = seconds(report.elapsed);
    return fields;
}

Fields run_task(nb::handle run, const std::map<std::string, unsigned> &speeds,
                const std::string &on, const std::string &name, std::uint64_t memory,
                const std::string &problem, const nb::bytes &state_file, std::int64_t save_every_ns,
                bool save_on_signals, bool force_migration) {
    Interpreter interpreter;
    Callbacks callbacks(interpreter, run);
    StateBuffers state(interpreter, run);

    detail::Definition task = define(callbacks, speeds);
    task.problem = problem;
    task.start = Callbacks::progress_from(run.attr("progress")());

    Options options;
    if (!on.empty()) {
        options.on(on);
    }
    options.name(name)
        .memory(memory)
        .state_file({state_file.c_str(), state_file.size()})
        .save_every(std::chrono::nanoseconds(save_every_ns))
        .save_on_signals(save_on_signals)
        .force_migration(force_migration)
        .stop_when([&](Progress) { return callbacks.stopping(); })
        .cancel_when([&] { return callbacks.cancelled(); });

    detail::ReportData report;
    try {
        interpreter.without_gil([&] {
            report = detail::run_task(task, detail::Settings::of(options), state.untyped());
        });
    } catch (const UnitFailure &failure) {
        std::rethrow_exception(failure.original);
    } catch (const Error &) {
        state.rethrow_interruption();
        throw;
    }
    callbacks.rethrow_interruption();
    return describe(report);
}

} // namespace

void bind_task(nb::module_ &module) {
    module.def("run_task", run_task, "run"_a, nb::kw_only(), "speeds"_a, "on"_a, "name"_a,
               "memory"_a, "problem"_a, "state_file"_a, "save_every_ns"_a, "save_on_signals"_a,
               "force_migration"_a);
    module.def("signal_is_held", detail::signal_is_held);
    module.attr("MAX_AFFINITY") = HETSCHED_MAX_AFFINITY;
}

} // namespace hetsched::python
