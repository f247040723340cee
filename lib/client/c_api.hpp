// SPDX-License-Identifier: MIT
// The C API. The library supplies the functions that make a grant, since those choose the host.
#pragma once

#include "client/task_client.hpp"

#include <hetsched/hetsched.h>

namespace hetsched::detail {

// hetsched_acquire(), hetsched_acquire_timeout() and hetsched_enqueue(), on the host that
// `connector` finds.
int acquire_grant(Connector connector, const char *unit_or_kind, hetsched_grant **grant);
int acquire_grant(Connector connector, const char *unit_or_kind, long long timeout_ns,
                  hetsched_grant **grant);
int enqueue_grant(Connector connector, const char *unit_or_kind, hetsched_grant **grant);

} // namespace hetsched::detail
