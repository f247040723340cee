// SPDX-License-Identifier: MIT
// The parts of hetsched-ctl that are plugins in lib/hetsched. They are loaded only when they are
// used, so that `serve`, which runs as root for ever, does not have them or their libraries
// (Graphviz, pugixml, ncurses) in its process.
#pragma once

#include "control/command.hpp"

#include <iosfwd>

namespace hetsched::ctl {

class Recording;

// A plugin defines one of these. It has its own copy of the code in common/.
extern "C" {
[[gnu::visibility("default")]] void hetsched_ctl_run(const Arguments &arguments);
[[gnu::visibility("default")]] void hetsched_ctl_write_svg(const Recording &recording,
                                                           std::ostream &to);
}

/// The absolute path of a file in lib/hetsched. Throws if the file cannot be read.
std::string private_file(std::string_view name);

/// Runs the command that the plugin `name` implements.
void run_plugin(std::string_view name, const Arguments &arguments);

using RecordingWriter = decltype(&hetsched_ctl_write_svg);

RecordingWriter load_svg_writer();

} // namespace hetsched::ctl
