// SPDX-License-Identifier: MIT
#include "control/host.hpp"

#include "control/errors.hpp"
#include "control/format.hpp"

namespace hetsched::ctl {

std::string default_socket() {
    const char *value = getenv("HETSCHED_HOST");
    const std::string named = value != nullptr ? value : "";
    return named.empty() || named == "kernel" || named == "embedded" ? detail::system_socket
                                                                     : named;
}

Host::Host() {
    // A command has nothing else to get on with, so it gives a busy host longer than a task does.
    detail::Connected connected = detail::connect_shared(std::chrono::seconds(3));
    if (!connected.connection) {
        fail("{}", connected.problem);
    }
    connection_ = std::move(connected.connection);
}

bool Host::is_kernel() const {
    return connection_->kind() == detail::HostKind::kernel;
}

std::string Host::address() const {
    return is_kernel() ? detail::device_path : default_socket();
}

void Host::check(int error, std::string_view action) const {
    switch (-error) {
    case 0:
        return;
    case EPERM:
        fail("cannot {}: permission denied; run this as root, with CAP_SYS_ADMIN{}", action,
             is_kernel() ? ", outside any user namespace"
                         : ", or as the user who started serve; "
                           "if serve runs in a container, do so inside it");
    case EEXIST:
    case EINVAL:
        fail_usage("cannot {}: {}", action, detail::explain(error));
    default:
        fail("cannot {}: {}", action, detail::explain(error));
    }
}

hetsched_info Host::info() {
    auto arg = detail::sized<hetsched_info>();
    check(call(HETSCHED_INFO, arg), "query the host");
    return arg;
}

template <typename T>
std::vector<T> Host::list(unsigned what, std::string_view action, std::uint64_t cursor) {
    std::vector<T> records;
    check(connection_->list(what, records, cursor), action);
    return records;
}

std::vector<hetsched_unit> Host::units() {
    return list<hetsched_unit>(HETSCHED_LIST_UNITS, "list the units");
}

std::vector<hetsched_usage> Host::usage() {
    return list<hetsched_usage>(HETSCHED_LIST_USAGE, "read the units' counters");
}

std::vector<hetsched_task> Host::tasks() {
    return list<hetsched_task>(HETSCHED_LIST_TASKS, "list the tasks");
}

std::vector<hetsched_group> Host::groups() {
    return list<hetsched_group>(HETSCHED_LIST_GROUPS, "list the groups");
}

Footprints Host::footprints() {
    if ((info().features & HETSCHED_FEATURE_FOOTPRINTS) == 0) {
        return {};
    }
    auto all = list<hetsched_footprint>(HETSCHED_LIST_FOOTPRINTS, "list the processes' memory");
    std::erase_if(all, [](const hetsched_footprint &footprint) { return footprint.unit == 0; });
    return all;
}

std::vector<hetsched_total> Host::totals() {
    if ((info().features & HETSCHED_FEATURE_TOTALS) == 0) {
        return {};
    }
    return list<hetsched_total>(HETSCHED_LIST_TOTALS, "read the totals");
}

std::vector<hetsched_outsider> Host::outsiders() {
    if ((info().features & HETSCHED_FEATURE_OUTSIDERS) == 0) {
        return {};
    }
    return list<hetsched_outsider>(HETSCHED_LIST_OUTSIDERS, "list the outsiders");
}

Rules Host::rules() {
    if ((info().features & HETSCHED_FEATURE_RULES) != 0) {
        return Rules(list<hetsched_rule>(HETSCHED_LIST_RULES, "list the rules"));
    }
    std::vector<hetsched_rule> rules;
    for (const auto &weight : list<hetsched_weight>(HETSCHED_LIST_WEIGHTS, "list the weights")) {
        hetsched_rule &rule = rules.emplace_back(detail::sized<hetsched_rule>());
        rule.type = weight.type;
        rule.id = weight.uid;
        rule.value = weight.weight;
        detail::set_text(rule.path, detail::text(weight.path));
    }
    return Rules(std::move(rules));
}

int Host::set_rule(hetsched_rule rule) {
    if (!is_plain_weight(rule)) {
        return call(HETSCHED_RULE_SET, rule);
    }
    // After an upgrade, the module of the release before may stay loaded until the next boot.
    auto weight = detail::sized<hetsched_weight>();
    weight.type = rule.type;
    weight.uid = rule.id;
    weight.weight = static_cast<std::uint32_t>(rule.value);
    detail::set_text(weight.path, detail::text(rule.path));
    return call(HETSCHED_WEIGHT_SET, weight);
}

std::vector<hetsched_account> Host::accounts() {
    return list<hetsched_account>(HETSCHED_LIST_ACCOUNTS, "read the users' counters");
}

std::vector<hetsched_event> Host::events(std::uint64_t first) {
    return list<hetsched_event>(HETSCHED_LIST_EVENTS, "read the events", first);
}

Snapshot Host::snapshot() {
    Snapshot result;
    result.kernel = is_kernel();
    result.address = address();
    result.info = info();
    result.rules = rules();
    // Counters are read after the tasks, so that they explain any revoked task that is shown.
    const auto all_units = units();
    const auto all_tasks = tasks();
    const auto all_groups = groups();
    const auto all_footprints = footprints();
    result.join(all_units, usage(), all_tasks, all_groups, all_footprints, outsiders());
    return result;
}

hetsched_unit Host::unit(const std::string &name) {
    for (const hetsched_unit &candidate : units()) {
        if (detail::text(candidate.name) == name) {
            return candidate;
        }
    }
    fail_usage("there is no unit {}; `hetsched-ctl unit list` shows the names", quote(name));
}

std::optional<std::string> fault_text(const hetsched_info &info, bool is_kernel) {
    if ((info.state & HETSCHED_HOST_FAULT) == 0) {
        return std::nullopt;
    }
    return "the host has found a bug in itself (" + std::string(detail::text(info.fault)) +
           "). Please report that, and " +
           (is_kernel ? "run `systemctl stop hetsched; modprobe -r hetsched; systemctl start "
                        "hetsched`"
                      : "restart `hetsched-ctl serve`");
}

} // namespace hetsched::ctl
