// SPDX-License-Identifier: MIT
// Programs as they start after `hetsched-ctl enable`, with no change to this machine.
#pragma once

#include "support/files.hpp"
#include "support/process.hpp"

#include <sstream>
#include <stdexcept>

namespace hetsched::support {

/// `options`, with the shim before the driver that they find, the layer, and none of `run`'s other
/// variables. `ctl` is the hetsched-ctl whose libraries are used. Throws std::runtime_error.
inline Options as_if_enabled(Options options, const std::string &ctl = program("hetsched-ctl")) {
    const Result printed =
        run({ctl, "run", "--", "sh", "-c", R"(echo "$LD_LIBRARY_PATH"; echo "$OPENCL_LAYERS")"},
            options);
    if (printed.status != 0) {
        throw std::runtime_error("cannot find the interceptors: " + printed.err);
    }
    std::istringstream lines(printed.out);
    for (const char *variable : {"LD_LIBRARY_PATH", "OPENCL_LAYERS"}) {
        std::getline(lines, options.env[variable].emplace());
    }
    return options;
}

} // namespace hetsched::support
