// SPDX-License-Identifier: MIT
// A host inside the process, for that process's tasks alone.
#pragma once

#include "hetsched/connection.hpp"

namespace hetsched::detail {

/// Starts it at first use. As a `stand_in`, it says so, and stops when a shared host appears.
Connected connect_embedded(bool stand_in);

} // namespace hetsched::detail
