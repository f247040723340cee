// SPDX-License-Identifier: MIT
// The format of a state file; docs/reference/formats.md specifies it.
#pragma once

#include "runtime/state/stream.hpp"

#include <hetsched/untyped.hpp>

#include <string_view>

namespace hetsched::detail {

/// What a state belongs to.
struct StateTag {
    std::string_view task;
    std::string_view problem;
};

/// Writes a whole file's contents. Throws Errc::state.
void encode_state(int fd, const StateTag &tag, const untyped::State &state, Progress progress);

/// Says whether to read a file that names another problem, given that and the saved state's bytes.
using OtherProblem = std::function<bool(const std::string &problem, FileReader saved)>;

/// Checks the whole file, and only then replaces the state. Throws Errc::state_file with what is
/// wrong, in words that follow the file's name; or Errc::state if it cannot be read.
Progress decode_state(int fd, const StateTag &tag, const untyped::State &state,
                      const OtherProblem &accepts = {});

/// Whether the file's header says that its work is done. The rest is not checked.
bool claims_finished(int fd);

} // namespace hetsched::detail
