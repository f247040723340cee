// SPDX-License-Identifier: MIT
#include "devices/cpu.hpp"

#include "base/abi.hpp"

#include <sched.h>
#include <unistd.h>

#include <cstdint>

namespace hetsched::detail {
namespace {

unsigned cores() {
    cpu_set_t allowed;
    if (sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0) {
        return CPU_COUNT(&allowed);
    }
    return std::max(1L, sysconf(_SC_NPROCESSORS_ONLN));
}

} // namespace

hetsched_unit cpu_unit() {
    auto unit = sized<hetsched_unit>();
    unit.kinds = 1U << HETSCHED_KIND_CPU;
    unit.slots = cores();
    const std::uint64_t pages = std::max(0L, sysconf(_SC_PHYS_PAGES));
    unit.memory = pages * sysconf(_SC_PAGESIZE);
    set_text(unit.name, "cpu");
    set_text(unit.identity, "cpu");
    return unit;
}

} // namespace hetsched::detail
