// SPDX-License-Identifier: MIT
#pragma once

#include <linux/hetsched.h>

namespace hetsched::detail {

/// The unit `cpu`, with a slot for each core that this process may use.
hetsched_unit cpu_unit();

} // namespace hetsched::detail
