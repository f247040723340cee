// SPDX-License-Identifier: MIT
// hetsched-ctl metrics: Prometheus's text format.
#include "control/command.hpp"
#include "control/format.hpp"
#include "control/host.hpp"

namespace hetsched::ctl {
namespace {

template <typename Record> struct Metric {
    const char *name; ///< a counter's ends with "_total"
    const char *help;
    double (*value)(const Record &);
};

template <typename Record> using Series = std::vector<std::pair<std::string, Record>>;

template <auto field> double as_count(const auto &record) {
    return static_cast<double>(record.*field);
}

template <auto field> double as_seconds(const auto &record) {
    return as_count<field>(record) / 1e9;
}

template <auto test> double as_flag(const auto &record) {
    return test(record) ? 1 : 0;
}

std::string label(std::string_view name, std::string_view value) {
    std::string escaped;
    for (const char c : printable(value)) {
        escaped += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    }
    return fmt::format("{}=\"{}\"", name, escaped);
}

template <typename Record>
void print_metrics(const Series<Record> &series, std::initializer_list<Metric<Record>> metrics) {
    for (const auto &[name, help, value] : metrics) {
        fmt::print("# HELP hetsched_{0} {1}\n# TYPE hetsched_{0} {2}\n", name, help,
                   std::string_view(name).ends_with("_total") ? "counter" : "gauge");
        for (const auto &[labels, record] : series) {
            fmt::print("hetsched_{}{{{}}} {}\n", name, labels, value(record));
        }
    }
}

void print_settings(const Series<hetsched_unit> &units) {
    using Unit = hetsched_unit;
    print_metrics(
        units,
        {{"unit_slots", "Grants that the unit gives at one time.", as_count<&Unit::slots>},
         {"unit_memory_limit_bytes", "Room for tasks' state; 0 for any.", as_count<&Unit::memory>},
         {"unit_draining", "1 while the unit is being drained.", [](const Unit &unit) {
              return (unit.flags & HETSCHED_UNIT_DRAINING) != 0 ? 1.0 : 0.0;
          }}});
}

void print_usage(const Series<hetsched_usage> &units) {
    using Usage = hetsched_usage;
    print_metrics(
        units,
        {{"unit_running_tasks", "Slots in use.", as_count<&Usage::running>},
         {"unit_waiting_tasks", "The length of the queue.", as_count<&Usage::waiting>},
         {"unit_memory_bytes", "Tasks' state and programs' memory on the unit.",
          as_count<&Usage::memory>},
         {"unit_busy_seconds_total", "Time held, over all slots.", as_seconds<&Usage::busy_ns>},
         {"unit_grants_total", "Grants given.", as_count<&Usage::grants>},
         {"unit_migrations_total", "Tasks that came from another unit.",
          as_count<&Usage::migrations>},
         {"unit_evictions_total", "States saved to make room.", as_count<&Usage::evictions>},
         {"unit_revocations_total", "Slots taken from their holders.",
          as_count<&Usage::revocations>}});
}

void print_accounts(const Series<hetsched_account> &users) {
    using Account = hetsched_account;
    print_metrics(
        users,
        {{"user_running_tasks", "The user's holders.", as_count<&Account::running>},
         {"user_waiting_tasks", "The user's waiters.", as_count<&Account::waiting>},
         {"user_busy_seconds_total", "Time held, over all slots.", as_seconds<&Account::busy_ns>},
         {"user_wait_seconds_total", "Time queued, over all tasks.", as_seconds<&Account::wait_ns>},
         {"user_grants_total", "Grants given, each the end of a wait.", as_count<&Account::grants>},
         {"user_migrations_total", "Tasks that came from another unit.",
          as_count<&Account::migrations>},
         {"user_revocations_total", "Slots taken from the user's holders.",
          as_count<&Account::revocations>}});
}

/// What priorities and time limits are doing to a unit's or a user's tasks.
struct TaskCounts {
    unsigned limited = 0;
    unsigned priority = 0;

    void add(const hetsched_task &task) {
        limited += (task.flags & HETSCHED_TASK_LIMITED) != 0 ? 1 : 0;
        priority += (task.flags & HETSCHED_TASK_PRIORITY) != 0 ? 1 : 0;
    }
};

void print_task_counts(const std::string &prefix, const std::map<std::string, TaskCounts> &counts) {
    const std::string limited = prefix + "_limited_tasks";
    const std::string priority = prefix + "_priority_tasks";
    print_metrics<TaskCounts>(
        {counts.begin(), counts.end()},
        {{limited.c_str(), "Waiters that a time limit holds back.", as_count<&TaskCounts::limited>},
         {priority.c_str(), "Holders and waiters that go first at present.",
          as_count<&TaskCounts::priority>}});
}

/// A series for each rule. The label `unit` is empty for a rule that holds on every unit.
void print_rules(const Rules &rules) {
    const std::array<Metric<hetsched_rule>, 4> by_setting{
        {{"rule_weight", "A party's weight.", value_number},
         {"rule_priority_ratio", "The part of a unit's time in which it goes first.", value_number},
         {"rule_time_limit_ratio", "The most of a unit's time that it gets.", value_number},
         {"rule_memory_limit_bytes", "The most of a unit's memory that it gets.", value_number}}};
    for (std::uint32_t setting = 0; setting < by_setting.size(); ++setting) {
        std::map<std::string, hetsched_rule> series; // two ids may have one name
        for (const hetsched_rule &rule : rules.all()) {
            if (rule.setting == setting) {
                series[fmt::format("{},{},{}", label("unit", detail::text(rule.unit)),
                                   label("type", party_type(rule)),
                                   label("party", party_name(rule)))] = rule;
            }
        }
        print_metrics<hetsched_rule>({series.begin(), series.end()}, {by_setting[setting]});
    }
}

/// Processes outside the caller's namespace have the same labels, and so make one series.
void print_memory_metrics(const Snapshot &snapshot) {
    std::map<std::string, MemoryTotal> units;
    std::map<std::string, MemoryTotal> users;
    std::map<std::string, hetsched_footprint> processes;
    for (const UnitView &view : snapshot.units) {
        const std::string unit = label("unit", detail::text(view.unit.name));
        units[unit] = view.memory.total();
        for (const MemoryHolder &holder : view.memory.holders) {
            const std::string user = fmt::format("{},uid=\"{}\",{}", unit, holder.uid,
                                                 label("user", user_name(holder.uid)));
            users[user].add(holder);
            const auto [entry, is_new] =
                processes.try_emplace(fmt::format("{},pid=\"{}\",{}", user, holder.pid,
                                                  label("name", detail::text(holder.name))),
                                      holder);
            entry->second.bytes += is_new ? 0 : holder.bytes;
        }
    }
    using Total = MemoryTotal;
    print_metrics<Total>(
        {units.begin(), units.end()},
        {{"unit_parked_bytes", "Memory moved to the host.", as_count<&Total::parked>},
         {"unit_memory_wanted_bytes", "Memory that is waited for.", as_count<&Total::wanted>}});
    print_metrics<Total>(
        {users.begin(), users.end()},
        {{"user_memory_bytes", "The user's memory, parked or not.", as_count<&Total::bytes>},
         {"user_parked_bytes", "Memory moved to the host.", as_count<&Total::parked>},
         {"user_memory_wanted_bytes", "Memory that is waited for.", as_count<&Total::wanted>}});
    using Task = hetsched_footprint;
    print_metrics<Task>(
        {processes.begin(), processes.end()},
        {{"task_memory_bytes", "A process's memory, parked or not.", as_count<&Task::bytes>},
         {"task_idle_seconds", "Time since it used the device.", as_seconds<&Task::idle_ns>},
         {"task_parked", "1 while it is parked.",
          [](const Task &task) { return is_parked(task) ? 1.0 : 0.0; }},
         {"task_parks_total", "Times that it has been parked.", as_count<&Task::parks>},
         {"task_memory_wanted_bytes", "Memory that it waits for.",
          [](const Task &task) {
              return waits_for_memory(task) ? as_count<&Task::want>(task) : 0;
          }},
         {"task_memory_wait_seconds", "Time for which it has now waited for memory.",
          [](const Task &task) {
              return waits_for_memory(task) ? as_seconds<&Task::state_ns>(task) : 0;
          }}});
}

/// Those in another namespace are only counted, since nothing tells one from the next.
void print_outsider_metrics(const Snapshot &snapshot) {
    Series<const UnitView *> units;
    Series<int> policies;
    std::map<std::string, hetsched_outsider> processes;
    for (const UnitView &view : snapshot.units) {
        const std::string unit = label("unit", detail::text(view.unit.name));
        units.emplace_back(unit, &view);
        policies.emplace_back(
            unit + ',' + label("policy", outsider_policy_name(view.unit.outsiders)), 1);
        for (const hetsched_outsider &outsider : view.charged_outsiders) {
            if (outsider.pid != 0) {
                processes.try_emplace(
                    fmt::format("{},uid=\"{}\",{},pid=\"{}\",{}", unit, outsider.uid,
                                label("user", user_name(outsider.uid)), outsider.pid,
                                label("name", detail::text(outsider.name))),
                    outsider);
            }
        }
    }
    print_metrics(units, {{"unit_outsiders", "Processes that use it outside the scheduler.",
                           [](const UnitView *const &view) {
                               return static_cast<double>(view->charged_outsiders.size());
                           }}});
    print_metrics(policies, {{"unit_outsider_policy", "1, with the policy as a label.",
                              [](const int &) { return 1.0; }}});
    using Record = hetsched_outsider;
    print_metrics<Record>(
        {processes.begin(), processes.end()},
        {{"outsider_busy_ratio", "The part of the device that it has used lately.", busy_part},
         {"outsider_busy_seconds_total", "Device time charged.", as_seconds<&Record::runtime_ns>},
         {"outsider_memory_bytes", "Its memory on the unit.", as_count<&Record::bytes>},
         {"outsider_measured", "0 if the driver does not tell its device time.",
          as_flag<is_measured>},
         {"outsider_throttled", "1 while it is held back.", as_flag<is_throttled>},
         {"outsider_mps", "1 for a client of NVIDIA's Multi-Process Service.", as_flag<uses_mps>}});
}

void accumulate(hetsched_account &sum, const hetsched_account &more) {
    sum.running += more.running;
    sum.waiting += more.waiting;
    sum.busy_ns += more.busy_ns;
    sum.wait_ns += more.wait_ns;
    sum.grants += more.grants;
    sum.migrations += more.migrations;
    sum.revocations += more.revocations;
}

void metrics(const Arguments & /*none*/) {
    Host host;
    const Snapshot snapshot = host.snapshot();
    std::map<std::uint32_t, std::string> labels;
    Series<hetsched_unit> units;
    Series<hetsched_usage> usage;
    for (const UnitView &view : snapshot.units) {
        labels[view.unit.id] = label("unit", detail::text(view.unit.name));
        units.emplace_back(labels[view.unit.id], view.unit);
        usage.emplace_back(labels[view.unit.id], view.usage);
    }
    // Users outside the caller's namespace all have one uid, and a series may appear only once.
    std::map<std::string, hetsched_account> by_user;
    std::map<std::string, hetsched_account> by_unit;
    std::map<std::string, TaskCounts> tasks_by_user;
    std::map<std::string, TaskCounts> tasks_by_unit;
    const auto user_labels = [&](const auto &record) {
        return fmt::format("{},uid=\"{}\",{}", labels[record.unit], record.uid,
                           label("user", user_name(record.uid)));
    };
    for (const auto &[id, unit] : labels) {
        by_unit[unit] = {};
        tasks_by_unit[unit] = {};
    }
    for (const hetsched_account &account : host.accounts()) {
        if (labels.contains(account.unit)) {
            accumulate(by_user[user_labels(account)], account);
            accumulate(by_unit[labels[account.unit]], account);
            tasks_by_user[user_labels(account)] = {};
        }
    }
    for (const hetsched_task &task : host.tasks()) {
        if (labels.contains(task.unit) && task.state != HETSCHED_STATE_IDLE) {
            tasks_by_user[user_labels(task)].add(task);
            tasks_by_unit[labels[task.unit]].add(task);
        }
    }

    print_metrics<hetsched_info>(
        {{label("host", host.is_kernel() ? "kernel" : "serve"), snapshot.info}},
        {{"scheduling", "0 while scheduling is off.",
          [](const auto &state) { return (state.state & HETSCHED_HOST_OFF) != 0 ? 0.0 : 1.0; }}});
    print_settings(units);
    print_usage(usage);
    print_metrics<hetsched_account>({by_unit.begin(), by_unit.end()},
                                    {{"unit_wait_seconds_total", "Time queued, over all tasks.",
                                      as_seconds<&hetsched_account::wait_ns>}});
    print_task_counts("unit", tasks_by_unit);
    print_accounts({by_user.begin(), by_user.end()});
    print_task_counts("user", tasks_by_user);
    print_memory_metrics(snapshot);
    print_outsider_metrics(snapshot);
    print_rules(snapshot.rules);
}

} // namespace

Command metrics_command() {
    return {"metrics", "Print the counters for Prometheus", {}, metrics};
}

} // namespace hetsched::ctl
