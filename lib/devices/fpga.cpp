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

std::vector<hetsched_unit> register_window_units(const std::vector<BoardConfig> &boards) {
    std::vector<hetsched_unit> units;
    units.reserve(boards.size() + 1);
    for (const BoardConfig &board : boards) {
        units.push_back(fpga_unit(board.name, std::string(board_identity_prefix) + board.name));
    }
    units.push_back(fpga_unit(simulator_name, simulator_identity));
    units.back().flags = HETSCHED_UNIT_SIMULATED;
    return units;
}

std::vector<hetsched_unit> register_window_units() {
    try {
        return register_window_units(read_fpga_config().boards);
    } catch (const Error &error) {
        static std::atomic_flag warned;
        if (!warned.test_and_set()) {
            warn(std::string("leaving out the FPGA boards: ") + error.what());
        }
        return register_window_units({});
    }
}

} // namespace hetsched::detail
