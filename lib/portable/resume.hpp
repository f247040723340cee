// SPDX-License-Identifier: MIT
// Fits a saved state to a job whose tests or numbers of rounds may have changed.
#pragma once

#include "portable/state.hpp"

namespace hetsched::portable::detail {

/// Call once the state has been read from a file. Calls the tests again on what they saw, in order,
/// and leaves a state that a fresh run of this job would reach. If the file has gone too far for
/// that, it puts back what the file replaced and throws Errc::state_file.
void review_resumed(State &state);

} // namespace hetsched::portable::detail
