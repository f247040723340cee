// SPDX-License-Identifier: MIT
// hetsched-ctl off | on
#include "control/command.hpp"
#include "control/host.hpp"

namespace hetsched::ctl {
namespace {

void set_switch(std::uint32_t flags, std::string_view action) {
    auto arg = detail::sized<hetsched_switch>();
    arg.flags = flags;
    Host host;
    host.check(host.call(HETSCHED_SWITCH, arg), action);
}

} // namespace

Command off_command() {
    return {"off", "Stop scheduling; tasks carry on unscheduled", {}, [](const Arguments &) {
                set_switch(HETSCHED_SWITCH_OFF, "switch scheduling off");
            }};
}

Command on_command() {
    return {"on", "Resume scheduling; tasks rejoin by themselves", {}, [](const Arguments &) {
                set_switch(0, "switch scheduling on");
            }};
}

} // namespace hetsched::ctl
