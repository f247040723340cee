// SPDX-License-Identifier: MIT
// One of the things that `doctor` says.
#pragma once

#include <string>
#include <vector>

namespace hetsched::ctl {

struct Finding {
    bool ok = false;
    std::string topic;
    std::string what; ///< if it is not ok, a cause, and then any remedy after a semicolon
    bool tried = true;
};

} // namespace hetsched::ctl
