// SPDX-License-Identifier: MIT
#include "devices/fpga.hpp"

#include "base/abi.hpp"
#include "base/warn.hpp"

#include <hetsched/error.hpp>

#include <atomic>

namespace hetsched::detail {
namespace {

hetsched_unit fpga_unit(std::string_view name, std::string_view identity) {
    auto unit = sized<hetsched_unit>();
    unit.kinds = 1U << HETSCHED_KIND_FPGA;
    unit.slots = 1;
    set_text(unit.name, name);
    set_text(unit.identity, identity);
    return unit;
}

} // namespace

std::vector<hetsched_unit> register_window_units() {
    std::vector<hetsched_unit> units;
    try {
        for (const BoardConfig &board : read_fpga_config().boards) {
            units.push_back(fpga_unit(board.name, std::string(board_identity_prefix) + board.name));
        }
    } catch (const Error &error) {
        static std::atomic_flag warned;
        if (!warned.test_and_set()) {
            warn(std::string("leaving out the FPGA boards: ") + error.what());
        }
    }
    units.push_back(fpga_unit(simulator_name, simulator_identity));
    units.back().flags = HETSCHED_UNIT_SIMULATED;
    return units;
}

} // namespace hetsched::detail
