// SPDX-License-Identifier: MIT
// hetsched-ctl status
#include "control/status/status.hpp"
#include "control/command.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/common/status_text.hpp"

#include <limits>

namespace hetsched::ctl {
namespace {

constexpr std::uint32_t default_waiters = 20;

std::uint32_t parse_waiters(const std::string &option, const std::string &value) {
    constexpr auto all = std::numeric_limits<std::uint32_t>::max();
    return value == "all" ? all : parse_number(option, value, 0, all);
}

void status(const Arguments &arguments) {
    const auto waiters = arguments.parsed("--waiters", parse_waiters);
    if (waiters && arguments.has("--json")) {
        fail_usage("--json always lists every waiter; leave out --waiters");
    }

    const Snapshot snapshot = read_status();
    if (arguments.has("--json")) {
        fmt::print("{}\n", status_json(snapshot));
    } else {
        print_text(snapshot, waiters.value_or(default_waiters));
    }
}

} // namespace

Command status_command() {
    return {"status",
            "Show who holds and who waits for each unit",
            {{"--json", nullptr, "Print everything, for scripts"},
             {"--waiters", "N|all", "Waiters to list for each unit (default 20)"}},
            status};
}

} // namespace hetsched::ctl
