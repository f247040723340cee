// SPDX-License-Identifier: MIT
#include "devices/scan.hpp"

#include "base/abi.hpp"
#include "devices/cpu.hpp"
#include "devices/fpga.hpp"
#include "devices/hardware.hpp"

namespace hetsched::detail {
namespace {

/// The first of "gpu0", "gpu1" and so on that neither list has.
std::string free_name(DeviceType type, const std::vector<hetsched_unit> &units,
                      const std::vector<hetsched_unit> &boards) {
    const std::string stem = type == DeviceType::gpu           ? "gpu"
                             : type == DeviceType::accelerator ? "fpga"
                                                               : "opencl";
    for (unsigned number = 0;; ++number) {
        std::string name = stem + std::to_string(number);
        const auto has_it = [&](const hetsched_unit &unit) { return text(unit.name) == name; };
        if (std::ranges::none_of(units, has_it) && std::ranges::none_of(boards, has_it)) {
            return name;
        }
    }
}

} // namespace

std::vector<hetsched_unit> scan_units() {
    std::vector<hetsched_unit> units{cpu_unit()};
    const auto boards = register_window_units();
    for (const Hardware &device : local_hardware()) {
        auto unit = sized<hetsched_unit>();
        unit.kinds = device.kinds;
        unit.slots = 1;
        unit.memory = device.memory;
        set_text(unit.name, free_name(device.type, units, boards));
        set_text(unit.identity, device.identity());
        units.push_back(unit);
    }
    units.insert(units.end(), boards.begin(), boards.end());
    return units;
}

void check_scan_config() {
    read_fpga_config();
}

} // namespace hetsched::detail
