// SPDX-License-Identifier: MIT
// The C API. The library supplies hetsched_acquire() itself, since that chooses the host.
#pragma once

#include "client/task_client.hpp"

#include <hetsched/hetsched.h>

namespace hetsched::detail {

/// hetsched_acquire(), on the host that `connector` finds.
int acquire_grant(Connector connector, const char *unit_or_kind, hetsched_grant **grant);

} // namespace hetsched::detail
