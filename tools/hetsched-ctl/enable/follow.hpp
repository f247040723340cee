// SPDX-License-Identifier: MIT
// The watcher's duty follow_driver(), for any root.
#pragma once

#include "hetsched-ctl/enable/root.hpp"

#include <chrono>
#include <stop_token>

namespace hetsched::ctl {

/// While `root` is enabled, runs `refresh` at the start and whenever the cache or our links have
/// changed. Throws if that command fails.
void refresh_on_change(const Root &root, const std::vector<std::string> &refresh,
                       std::chrono::milliseconds period, const std::stop_token &stop);

} // namespace hetsched::ctl
