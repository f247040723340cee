// SPDX-License-Identifier: MIT
// The administrator's description of this machine's FPGAs.
// docs/admin/fpga-boards.md has the format.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::detail {

inline constexpr std::string_view simulator_name = "fpga-sim";

struct BoardConfig {
    std::string name;
    std::string images; ///< a path with "{name}" in it
    std::string record; ///< the file that remembers the loaded image
    std::chrono::nanoseconds timeout = std::chrono::seconds(60);

    // Only for a real board.
    std::string device;
    std::uint32_t map = 0;
    std::uint32_t size = 0; ///< zero for all of the map
    std::vector<std::string> loader;

    // Only for the simulator.
    std::chrono::nanoseconds reconfigure = std::chrono::milliseconds(20);
};

struct FpgaConfig {
    std::string path;
    std::vector<BoardConfig> boards;
    BoardConfig simulator;
};

/// Throws Errc::usage, naming `path` and the line.
FpgaConfig parse_fpga_config(const std::string &path, std::string_view contents);

/// Reads $HETSCHED_FPGA_CONFIG, or else /etc/hetsched/fpga.conf if it exists. Throws Errc::usage.
FpgaConfig read_fpga_config();

/// Replaces "{name}" and "{file}", in one pass.
std::string expand(std::string_view pattern, std::string_view name, std::string_view file = {});

} // namespace hetsched::detail
