// SPDX-License-Identifier: MIT
// Tells the gate, if the process has one or gets one later, that libhetsched is loaded.
#include "client/shared_symbol.hpp"

namespace {

[[gnu::constructor]] void announce_library() {
    hetsched::detail::LibraryState::mark_loaded();
}

} // namespace
