// SPDX-License-Identifier: MIT
// A host inside the process, for that process's tasks alone.
#pragma once

#include "client/connection.hpp"

namespace hetsched::detail {

/// The library's Connector. It uses the embedded host if HETSCHED_HOST=embedded, and for a `fresh`
/// task if HETSCHED_HOST is unset and no shared host answers.
Connected connect_shared_or_embedded(bool fresh);

} // namespace hetsched::detail
