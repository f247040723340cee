// SPDX-License-Identifier: MIT
#include "hetsched-ctl/unit/drain.hpp"

#include "hetsched-ctl/common/task_wait.hpp"

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

hetsched_unit set_draining(Host &host, const std::string &name, bool draining) {
    hetsched_unit unit = host.unit(name);
    unit.flags = (unit.flags & ~HETSCHED_UNIT_DRAINING) | (draining ? HETSCHED_UNIT_DRAINING : 0);
    host.check(host.call(HETSCHED_UNIT_SET, unit), "change unit " + name);
    return unit;
}

} // namespace

void drain(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    const auto timeout = parse_wait(arguments);
    Host host;
    const hetsched_unit unit = set_draining(host, name, true);
    const Tasks left = wait_for_tasks(host, timeout, [&](const hetsched_task &task) {
        return task.unit == unit.id && (task.state != HETSCHED_STATE_IDLE || takes_memory(task));
    });
    if (!left.empty() && timeout != 0s) {
        fail("{} is draining, but still has {}; tasks that can go nowhere else stay until they end",
             name, tasks_text(left));
    }
    fmt::print("{0} is {1}; `hetsched-ctl unit undrain {0}` puts it back in use\n", name,
               left.empty() ? "drained" : "draining");
}

void undrain(const Arguments &arguments) {
    Host host;
    set_draining(host, arguments.at("NAME"), false);
}

} // namespace hetsched::ctl
