// SPDX-License-Identifier: MIT
// Plans a file, a text or a graph as `hetsched-ctl plan` does, for _plan.py. Each function takes
// the command's options, and returns the plan as JSON and as SVG.
#include "background.hpp"
#include "control/plan/request.hpp"
#include "module.hpp"
#include "plan/read/builder.hpp"

#include <hetsched/error.hpp>
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <memory>

namespace nb = nanobind;

namespace hetsched::python {
namespace {

using PlanOptions = std::map<std::string, std::string>;
using JsonAndSvg = std::pair<std::string, std::string>;
using Reader = std::function<plan::Input(const std::string &name, const plan::Platform &)>;

/// Throws once the caller has stopped waiting.
class Canceller : public ctl::PlanObserver {
  public:
    explicit Canceller(const std::atomic<bool> &cancelled) : cancelled_(cancelled) {}

    void set(std::string /*activity*/) override {
        if (cancelled_) {
            throw std::runtime_error("planning was cancelled");
        }
    }
    void note(const std::string & /*text*/) override {}

  private:
    const std::atomic<bool> &cancelled_;
};

JsonAndSvg read_and_plan(std::string name, const PlanOptions &options, Reader read) {
    ctl::Arguments arguments;
    arguments.set("FILE", name);
    for (const auto &[option, value] : options) {
        arguments.set(option, value);
    }
    const auto out = std::make_shared<JsonAndSvg>();
    run_in_background([out, arguments, name = std::move(name),
                       read = std::move(read)](const std::atomic<bool> &cancelled) {
        try {
            const ctl::PlanRequest request(arguments);
            Canceller canceller(cancelled);
            const ctl::PlanReport report = request.run(read(name, request.platform()), canceller);
            report.write_json([&](std::string_view part) { out->first += part; });
            out->second = report.svg();
        } catch (const plan::InputError &error) {
            throw Error(Errc::usage, error.what());
        } catch (const ctl::UsageError &error) {
            throw Error(Errc::usage, error.what());
        }
    });
    return std::move(*out);
}

JsonAndSvg plan_file(const nb::bytes &path, const PlanOptions &options) {
    return read_and_plan({path.c_str(), path.size()}, options, plan::read_workload_file);
}

JsonAndSvg plan_text(std::string name, std::string text, const PlanOptions &options) {
    return read_and_plan(std::move(name), options,
                         [text = std::move(text)](const std::string &as, const auto &platform) {
                             return plan::read_workload(text, as, platform);
                         });
}

/// What _plan_graph.py makes of a graph. It has checked the numbers and the lengths.
struct GraphTables {
    std::vector<std::string> tasks;
    std::vector<std::string> units;           ///< empty if the options describe them
    std::vector<double> times;                ///< one a task without `units`, or none
    std::vector<std::array<double, 3>> costs; ///< with `units`: init, compute and fini on each
    std::vector<std::uint32_t> checkpoints;
    std::vector<std::tuple<plan::TaskId, plan::TaskId, double, double>> edges; ///< time, bytes

    plan::Input operator()(const std::string &name, const plan::Platform &platform) const {
        plan::read::Source source{"", name, platform};
        plan::read::Builder builder(source);
        builder.workload.units = units.size();
        builder.workload.unit_names = units;
        for (std::size_t task = 0; task < tasks.size(); ++task) {
            add_task(builder, task);
        }
        builder.workload.checkpoints = checkpoints;
        for (const auto &[from, to, time, bytes] : edges) {
            builder.add_edge(nullptr, from, to, time + builder.transfer(nullptr, bytes));
        }
        plan::Workload workload = std::move(builder).finish();
        validate(workload);
        return {std::move(workload), "NetworkX", std::move(source.notes)};
    }

    void add_task(plan::read::Builder &builder, std::size_t task) const {
        if (!units.empty()) {
            builder.name_task(nullptr, tasks[task]);
            std::vector<plan::Cost> row;
            for (std::size_t unit = 0; unit < units.size(); ++unit) {
                const auto &[init, compute, fini] = costs.at(task * units.size() + unit);
                row.push_back({init, compute, fini});
            }
            builder.workload.add_task(row);
        } else if (times.empty()) {
            builder.add_untimed_task(nullptr, tasks[task]);
        } else {
            builder.add_task(nullptr, tasks[task], times.at(task));
        }
    }
};

JsonAndSvg plan_graph(std::string name, decltype(GraphTables::tasks) tasks,
                      decltype(GraphTables::units) units, decltype(GraphTables::times) times,
                      decltype(GraphTables::costs) costs,
                      decltype(GraphTables::checkpoints) checkpoints,
                      decltype(GraphTables::edges) edges, const PlanOptions &options) {
    return read_and_plan(std::move(name), options,
                         GraphTables{std::move(tasks), std::move(units), std::move(times),
                                     std::move(costs), std::move(checkpoints), std::move(edges)});
}

} // namespace

void bind_plan(nb::module_ &module) {
    module.def("plan_file", plan_file);
    module.def("plan_text", plan_text);
    module.def("plan_graph", plan_graph);
    module.attr("longest_time") = plan::limits::time;
    module.attr("most_checkpoints") = plan::limits::checkpoints;
}

} // namespace hetsched::python
