// SPDX-License-Identifier: MIT
#include "devices/scan.hpp"

#include "base/abi.hpp"
#include "devices/cpu.hpp"
#include "devices/cuda_start.hpp"
#include "devices/fpga.hpp"
#include "devices/mig.hpp"

#include <hetsched/error.hpp>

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

/// Every process on a CUDA card has a context there, which takes some hundreds of megabytes that
/// its tasks do not declare. A larger card has larger contexts, and usually more of them.
std::uint64_t memory_for_tasks(const Hardware &device) {
    constexpr std::uint64_t least_room = 1U << 30;
    const std::uint64_t room =
        std::min(std::max(least_room, device.memory / 16), device.memory / 4);
    return (device.kinds & 1U << HETSCHED_KIND_CUDA) != 0 ? device.memory - room : device.memory;
}

std::vector<hetsched_unit> units_for(const std::vector<Hardware> &devices,
                                     const std::vector<hetsched_unit> &boards) {
    std::vector<hetsched_unit> units{cpu_unit()};
    for (const Hardware &device : devices) {
        auto unit = sized<hetsched_unit>();
        unit.kinds = device.kinds;
        unit.slots = 1;
        unit.memory = memory_for_tasks(device);
        set_text(unit.name, free_name(device.type, units, boards));
        set_text(unit.identity, device.identity());
        units.push_back(unit);
    }
    // A card that is not ready has kept its name from the others, whose settings go by name.
    std::erase_if(units, [](const hetsched_unit &unit) { return unit.kinds == 0; });
    units.insert(units.end(), boards.begin(), boards.end());
    return units;
}

MachineScan scan_with(const std::vector<Hardware> &devices, std::vector<std::string> problems) {
    std::vector<BoardConfig> boards;
    try {
        boards = read_fpga_config().boards;
    } catch (const Error &error) {
        problems.push_back(std::string("leaving out the FPGA boards: ") + error.what());
    }
    return {units_for(devices, register_window_units(boards)), std::move(problems)};
}

} // namespace

std::vector<hetsched_unit> scan_units() {
    return units_for(local_hardware(), register_window_units());
}

MachineScan scan_machine() {
    std::vector<Hardware> devices = local_hardware();
    std::vector<std::string> problems;
    const char *cuda_problem = cuda_start_problem();
    if (cuda_problem != nullptr) {
        problems.emplace_back(cuda_problem);
    }
    add_nvml_cards(devices, cuda_problem != nullptr, problems);
    return scan_with(devices, std::move(problems));
}

MachineScan scan_without_drivers() {
    return scan_with({}, {});
}

void check_scan_config() {
    read_fpga_config();
}

} // namespace hetsched::detail
