// SPDX-License-Identifier: MIT
#include "hetsched-ctl/common/outsider_text.hpp"

#include "control/format.hpp"

#include <fmt/core.h>

namespace hetsched::ctl {

std::string outsider_heading(const Outsider &outsider) {
    return fmt::format(
        "outside the scheduler: {} ({}){}",
        outsider.name.empty() ? "a process" : quote(outsider.name),
        outsider.pid != 0 ? fmt::format("pid {}", outsider.pid) : "in another namespace",
        outsider.memory ? ", with " + size_text(*outsider.memory) + " of the memory" : "");
}

std::string outsider_use_text(const Outsider &outsider) {
    if (!outsider.charged) {
        return "not charged, so its device time is unknown";
    }
    const hetsched_outsider &charged = *outsider.charged;
    std::string line = is_measured(charged)
                           ? fmt::format("{:.0f}% of the device", 100 * busy_part(charged))
                           : "device time unknown";
    if (is_hidden(charged)) {
        return line;
    }
    if (is_measured(charged)) {
        line += fmt::format(", {} in all", duration_text(charged.runtime_ns));
    }
    return fmt::format("user {}, {}{}{}", printable(user_name(charged.uid)), line,
                       is_throttled(charged) ? ", throttled" : "",
                       uses_mps(charged) ? ", through MPS" : "");
}

} // namespace hetsched::ctl
