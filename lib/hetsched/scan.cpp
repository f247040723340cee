// SPDX-License-Identifier: MIT
#include "hetsched/scan.hpp"

#include "hetsched/abi.hpp"
#include "hetsched/cpu/discover.hpp"
#include "hetsched/task/hardware.hpp"

namespace hetsched::detail {

std::vector<hetsched_unit> scan_units() {
    std::vector<hetsched_unit> units{cpu_unit()};
    unsigned gpus = 0;
    unsigned others = 0;
    for (const Hardware &device : local_hardware()) {
        auto unit = sized<hetsched_unit>();
        unit.kinds = device.kinds;
        unit.slots = 1;
        unit.memory = device.memory;
        set_text(unit.name, device.type == DeviceType::gpu ? "gpu" + std::to_string(gpus++)
                                                           : "opencl" + std::to_string(others++));
        set_text(unit.identity, device.identity());
        units.push_back(unit);
    }
    return units;
}

} // namespace hetsched::detail
