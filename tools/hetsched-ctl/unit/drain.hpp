// SPDX-License-Identifier: MIT
// hetsched-ctl unit drain | undrain
#pragma once

#include "control/command.hpp"

namespace hetsched::ctl {

void drain(const Arguments &arguments);
void undrain(const Arguments &arguments);

} // namespace hetsched::ctl
