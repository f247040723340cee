// SPDX-License-Identifier: MIT
// The images of the two example cores.
#pragma once

#include "examples/factor_fpga.hpp"
#include "examples/md5_fpga.hpp"

namespace hetsched::test {

inline const fpga::Image md5_image = examples::md5::fpga_image();
inline const fpga::Image factor_image = examples::wheel::fpga_image();

} // namespace hetsched::test
