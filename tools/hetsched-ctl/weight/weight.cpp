// SPDX-License-Identifier: MIT
// hetsched-ctl weight
#include "hetsched-ctl/weight/weight.hpp"

#include "hetsched-ctl/common/cgroup.hpp"
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/common/host.hpp"
#include "hetsched-ctl/common/parse.hpp"
#include "hetsched-ctl/common/table.hpp"

#include <fstream>

namespace hetsched::ctl {
namespace {

void list_weights() {
    const auto weights = Host().weights();
    if (weights.empty()) {
        fmt::print("No weights are set; the default is {}.\n", HETSCHED_DEFAULT_WEIGHT);
        return;
    }
    Table table({{"WEIGHT", Table::right}, {"TYPE"}, {"NAME"}});
    for (const hetsched_weight &entry : weights) {
        const bool is_user = entry.type == HETSCHED_GROUP_USER;
        table.add(
            {std::to_string(entry.weight), is_user ? "user" : "cgroup",
             is_user ? printable(user_name(entry.uid)) : printable(detail::text(entry.path))});
    }
    table.print();
}

void weight(const Arguments &arguments) {
    if (arguments.count() == 0) {
        list_weights();
        return;
    }
    hetsched_weight entry = weight_from_arguments(arguments);
    Host host;
    host.check(host.call(HETSCHED_WEIGHT_SET, entry), "change the weight");
}

} // namespace

std::vector<Option> weight_options() {
    return {{"--user", "NAME_OR_UID", "The user to weigh"},
            {"--cgroup", "PATH", "The cgroup: /a/b, or its folder under cgroup v2"},
            {"--forget", nullptr, "Go back to the default, in place of WEIGHT"},
            {"WEIGHT", "", "1 to 10000; the default is 100"}};
}

hetsched_weight weight_from_arguments(const Arguments &arguments) {
    if (arguments.has("--user") == arguments.has("--cgroup")) {
        fail_usage("a weight belongs to one user or one cgroup; give either --user or --cgroup");
    }
    if (arguments.has("WEIGHT") == arguments.has("--forget")) {
        fail_usage("a weight is either set or forgotten; give a WEIGHT from 1 to {}, or --forget",
                   HETSCHED_MAX_WEIGHT);
    }

    auto entry = detail::sized<hetsched_weight>();
    if (arguments.has("WEIGHT")) {
        entry.weight = parse_number("the weight", arguments.at("WEIGHT"), 1, HETSCHED_MAX_WEIGHT);
    }
    if (arguments.has("--user")) {
        entry.type = HETSCHED_GROUP_USER;
        entry.uid = parse_user("--user", arguments.at("--user"));
    } else {
        std::ifstream mountinfo("/proc/self/mountinfo");
        entry.type = HETSCHED_GROUP_CGROUP;
        detail::set_text(entry.path, cgroup_path(arguments.at("--cgroup"), mountinfo));
    }
    return entry;
}

std::string owner_text(const hetsched_weight &entry) {
    return entry.type == HETSCHED_GROUP_USER ? "user " + printable(user_name(entry.uid))
                                             : "cgroup " + printable(detail::text(entry.path));
}

Command weight_command() {
    return {"weight", "Set a user's or a cgroup's weight, or list them", weight_options(), weight};
}

} // namespace hetsched::ctl
