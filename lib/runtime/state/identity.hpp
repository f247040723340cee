// SPDX-License-Identifier: MIT
// Whether a state file belongs to a run's input.
#pragma once

#include "runtime/state/format.hpp"

#include <optional>

namespace hetsched::detail {

/// The tag of a run's state file. A task that names no problem is known by the checksum of the
/// state that it started from. A run that carries on with an advanced state keeps that first
/// checksum.
class StateIdentity {
  public:
    /// Throws Errc::usage if there is no problem, and the state has no constant checksum.
    StateIdentity(const StateTag &named, const untyped::State &state, std::string path);

    [[nodiscard]] StateTag tag() const { return {task_, problem_}; }

    /// As decode_state().
    Progress decode(int fd);

    /// Call as the run ends, so that this process can carry on with the state as it is now.
    void note_end() const;

  private:
    [[nodiscard]] bool was_left_by_run_of(const std::string &problem) const;

    std::string_view task_;
    std::string problem_;
    untyped::State state_;
    std::string path_;
    std::optional<std::uint64_t> given_; ///< the state's checksum; empty if a problem was named
};

} // namespace hetsched::detail
