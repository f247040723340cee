// SPDX-License-Identifier: MIT
// How the gates and the footprints of a process name their devices and their tasks, and whether
// they were asked for.
#pragma once

#include "intercept/environment.hpp"
#include "intercept/gate.hpp"

#include <cerrno>
#include <cstdlib>

namespace hetsched::intercept {

/// Partitions of a card share its PCI address, so where both have a UUID that decides.
inline bool same_device(const Device &a, const Device &b) {
    if (!a.id.uuid.empty() && !b.id.uuid.empty()) {
        return a.id.uuid == b.id.uuid;
    }
    if (!a.id.pci.empty() && !b.id.pci.empty()) {
        return a.id.pci == b.id.pci;
    }
    return a.kind == b.kind && a.id.position == b.id.position;
}

inline const hetsched_unit *unit_of(const Device &device, std::span<const hetsched_unit> units) {
    return detail::unit_for_device(device.id, device.kind, device.first, units);
}

/// Whether somebody has asked for this program to be scheduled, and should hear if it is not.
inline bool is_under_run() {
    return secure_getenv(job_variable) != nullptr;
}

inline std::string task_name() {
    const char *name = secure_getenv(name_variable);
    return name != nullptr && *name != '\0' ? name : program_invocation_short_name;
}

} // namespace hetsched::intercept
