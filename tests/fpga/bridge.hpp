// SPDX-License-Identifier: MIT
// A board for the UIO path: a file that the library maps, with a Verilated core behind it.
#pragma once

#include "support/files.hpp"
#include "support/process.hpp"

namespace hetsched::test {

/// Makes these in `dir`: `uio`, the device; `md5.bit` and `factor.bit`; and `load`, a loader that
/// takes one of them and adds a line to `loads`. Returns the process that plays the board.
support::Process start_board(const support::TempDir &dir);

/// The board's section of fpga.conf, for a unit "test-board".
std::string board_section(const support::TempDir &dir, const std::string &loader = "load");

/// Makes a shell script that runs in `dir`.
void write_script(const support::TempDir &dir, const std::string &name, const std::string &body);

} // namespace hetsched::test
