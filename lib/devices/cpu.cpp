// SPDX-License-Identifier: MIT
#include "devices/cpu.hpp"

#include "base/abi.hpp"
#include "base/cores.hpp"

#include <unistd.h>

#include <cstdint>

namespace hetsched::detail {

hetsched_unit cpu_unit() {
    auto unit = sized<hetsched_unit>();
    unit.kinds = 1U << HETSCHED_KIND_CPU;
    unit.slots = usable_cores(getpid());
    const std::uint64_t pages = std::max(0L, sysconf(_SC_PHYS_PAGES));
    unit.memory = pages * sysconf(_SC_PAGESIZE);
    set_text(unit.name, "cpu");
    set_text(unit.identity, "cpu");
    return unit;
}

} // namespace hetsched::detail
