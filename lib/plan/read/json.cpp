// SPDX-License-Identifier: MIT
// Our own format, and WfCommons'.
#include "plan/read/builder.hpp"
#include "plan/read/json_tree.hpp"

#include <cmath>

namespace hetsched::plan::read {
namespace {

using Value = JsonTree::Value;
using Type = JsonTree::Type;

class OwnReader {
  public:
    explicit OwnReader(Source &source) : source_(source), builder_(source) {}

    Workload read(Value root) && {
        Workload &workload = builder_.workload;
        note_other_keys(root, {"units", "tasks", "edges"});
        for (const Value unit : root.at("units").items()) {
            source_.check_size(unit.place(), 0, ++workload.units);
            units_.add(source_, unit.place(), "unit", unit.name());
            workload.unit_names.emplace_back(unit.name());
        }
        std::size_t tasks = 0; // counted first, since each takes memory for every unit
        for (const Value task : root.at("tasks").items()) {
            source_.check_size(task.place(), ++tasks, workload.units);
        }
        for (const Value task : root.at("tasks").items()) {
            read_task(task);
        }
        for (const Value edge : root.items("edges")) {
            note_other_keys(edge, {"from", "to", "transfer"});
            const Value from = edge.at("from");
            const Value to = edge.at("to");
            const auto transfer = edge.find("transfer");
            const auto what = [&] {
                return fmt::format("the transfer from {} to {}", cite(from.name()),
                                   cite(to.name()));
            };
            const TaskId first = builder_.task(from.place(), from.name());
            builder_.add_edge(edge.place(), first, builder_.task(to.place(), to.name()),
                              transfer ? transfer->amount(what) : 0);
        }
        return std::move(builder_).finish();
    }

  private:
    /// A misspelt key would otherwise change the plan silently.
    void note_other_keys(Value object, std::initializer_list<std::string_view> known) {
        constexpr std::size_t most_notes = 5;
        for (const Value member : object.members()) {
            if (std::ranges::find(known, member.key()) == known.end() &&
                noted_.size() < most_notes &&
                std::ranges::find(noted_, member.key()) == noted_.end()) {
                noted_.push_back(member.key());
                source_.note(member.place(), "the key {} is not used", cite(member.key()));
            }
        }
    }

    void read_task(Value task) {
        note_other_keys(task, {"id", "checkpoints", "cost"});
        const std::string_view id = task.at("id").name();
        builder_.name_task(task.place(), id);
        costs_.assign(builder_.workload.units, Cost{});
        for (const Value cost : task.at("cost").members()) {
            const auto unit = units_.find(cost.key());
            if (!unit) {
                source_.fail(cost.place(),
                             "task {} has a cost on unknown unit {}; list it in \"units\"",
                             cite(id), cite(cost.key()));
            }
            if (costs_[*unit].compute != never) {
                source_.fail(cost.place(), "task {} has two costs on {}; keep one", cite(id),
                             cite(cost.key()));
            }
            costs_[*unit] = read_cost(id, cost);
        }
        if (std::ranges::all_of(costs_, [](const Cost &cost) { return cost.compute == never; })) {
            source_.fail(task.place(), "task {} can run nowhere; give it a cost on some unit",
                         cite(id));
        }
        builder_.workload.add_task(costs_, read_checkpoints(id, task));
    }

    Cost read_cost(std::string_view id, Value cost) {
        const auto time = [&](const char *part, const std::optional<Value> &value) {
            const auto what = [&] {
                return fmt::format("the {} of task {} on {}", part, cite(id), cite(cost.key()));
            };
            return value ? value->amount(what) : 0;
        };
        if (cost.type() != Type::object) {
            return {0, time("time", cost), 0};
        }
        note_other_keys(cost, {"init", "compute", "fini"});
        return {time("init time", cost.find("init")), time("compute time", cost.at("compute")),
                time("fini time", cost.find("fini"))};
    }

    [[nodiscard]] std::uint32_t read_checkpoints(std::string_view id, Value task) const {
        const auto given = task.find("checkpoints");
        const double count = given ? given->number().value_or(0) : 1;
        if (given && !(count >= 1 && count <= limits::checkpoints && count == std::floor(count))) {
            source_.fail(given->place(),
                         "task {} has {} checkpoints; give a whole number from 1 to {}", cite(id),
                         cite(given->written()), limits::checkpoints);
        }
        return static_cast<std::uint32_t>(count);
    }

    Source &source_;
    Builder builder_;
    Names units_;
    std::vector<Cost> costs_;
    std::vector<std::string_view> noted_;
};

/// Schema 1.5 keeps tasks, files and run times in three lists. Before it, a task held them all.
class WfCommonsReader {
  public:
    explicit WfCommonsReader(Source &source) : source_(source), builder_(source) {}

    Workload read(Value workflow) && {
        const auto specification = workflow.find("specification");
        const auto jobs = workflow.find("jobs");
        const auto tasks = (specification ? specification->at("tasks")
                            : jobs        ? *jobs
                                          : workflow.at("tasks"))
                               .items();
        const char *id_key = specification ? "id" : "name";
        if (specification) {
            read_lists(*specification, workflow.find("execution"));
        }
        bool timed = false;
        for (const Value run : runs_) {
            timed = timed || has_time(run);
        }
        for (const Value task : tasks) {
            timed = timed || has_time(task);
        }
        for (const Value task : tasks) {
            const std::string_view id = task.at(id_key).name();
            const TaskId added = !timed ? builder_.add_untimed_task(task.place(), id)
                                        : builder_.add_task(task.place(), id,
                                                            specification ? listed_time(task, id)
                                                                          : run_time(task, id));
            add_listed_files(added, task.items("inputFiles"), false);
            add_listed_files(added, task.items("outputFiles"), true);
            add_own_files(added, task);
        }
        for (const Value run : runs_) {
            static_cast<void>(builder_.task(run.place(), run.at("id").name()));
        }
        TaskId here = 0;
        for (const Value task : tasks) {
            for (const Value parent : task.items("parents")) {
                builder_.add_edge(parent.place(), builder_.task(parent.place(), parent.name()),
                                  here, 0);
            }
            for (const Value child : task.items("children")) {
                builder_.add_edge(child.place(), here, builder_.task(child.place(), child.name()),
                                  0);
            }
            ++here;
        }
        std::vector<Edge> &edges = builder_.workload.edges; // most are listed at both ends
        const auto ends = [](const Edge &edge) { return std::uint64_t{edge.to} << 32 | edge.from; };
        std::ranges::sort(edges, {}, ends);
        const auto same = [&](const Edge &a, const Edge &b) { return ends(a) == ends(b); };
        edges.erase(std::unique(edges.begin(), edges.end(), same), edges.end());
        return std::move(builder_).finish();
    }

  private:
    void read_lists(Value specification, const std::optional<Value> &execution) {
        for (const Value file : specification.items("files")) {
            const std::string_view id = file.at("id").name();
            if (!files_.find(id)) {
                files_.add(source_, file.place(), "file", id);
                sizes_.push_back(size(file, id));
            }
        }
        if (!execution) {
            return;
        }
        for (const Value run : execution->at("tasks").items()) {
            run_ids_.add(source_, run.place(), "task id", run.at("id").name());
            runs_.push_back(run);
        }
    }

    /// Schemas before 1.4 say "size". Only --bandwidth needs either.
    [[nodiscard]] double size(Value file, std::string_view name) const {
        const char *key = !file.find("sizeInBytes") && file.find("size") ? "size" : "sizeInBytes";
        if (!file.find(key) && !source_.platform.bandwidth) {
            return 0;
        }
        const Value bytes = file.at(key);
        return source_.amount(bytes.place(), Builder::size_or_zero(bytes.number()), bytes.written(),
                              [&] { return "the size of file " + cite(name); });
    }

    static bool has_time(Value run) { return run.find("runtime") || run.find("runtimeInSeconds"); }

    static double run_time(Value run, std::string_view id) {
        const auto old = run.find("runtime");
        return (old ? *old : run.at("runtimeInSeconds")).amount([&] {
            return "the run time of task " + cite(id);
        });
    }

    [[nodiscard]] double listed_time(Value task, std::string_view id) const {
        const auto run = run_ids_.find(id);
        if (!run) {
            source_.fail(task.place(), "task {} has no run time; add it to the execution's tasks",
                         cite(id));
        }
        return run_time(runs_[*run], id);
    }

    void add_listed_files(TaskId task, const Value::Children &names, bool written) {
        for (const Value name : names) {
            const auto file = files_.find(name.name());
            if (!file && source_.platform.bandwidth) {
                source_.fail(name.place(),
                             "file {} has no size; add it to the files, or leave out --bandwidth",
                             cite(name.name()));
            }
            builder_.files.add(task, name.name(), file ? sizes_[*file] : 0, written);
        }
    }

    void add_own_files(TaskId task, Value description) {
        for (const Value file : description.items("files")) {
            const std::string_view name = file.at("name").name();
            builder_.files.add(task, name, size(file, name),
                               is_one_of(file.at("link").name(), {"output"}));
        }
    }

    Source &source_;
    Builder builder_;
    Names files_;
    std::vector<double> sizes_;
    Names run_ids_;
    std::vector<Value> runs_;
};

} // namespace

Workload read_json(Source &source, std::string &format) {
    const JsonTree tree(source);
    const Value root = tree.root();
    if (root.type() != Type::object || !(root.find("tasks") || root.find("workflow"))) {
        source.fail(root.place(), "this JSON is no workload; give an object with \"units\" and "
                                  "\"tasks\", or a WfCommons \"workflow\"");
    }
    format = root.find("tasks") ? "JSON" : "WfCommons";
    return root.find("tasks") ? OwnReader(source).read(root)
                              : WfCommonsReader(source).read(root.at("workflow"));
}

} // namespace hetsched::plan::read
