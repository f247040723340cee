// SPDX-License-Identifier: MIT
// Tells whether another user may have left data in a board's registers.
#pragma once

#include "devices/fpga_config.hpp"

#include <set>

namespace hetsched::detail {

/// Only loading an image clears a core that we know nothing about, so a turn begins with a load if
/// another user has had the board since it was last cleared.
///
/// The image's record cannot tell that, since the next user could rewrite it. So each turn leaves a
/// mark before it touches the board: an empty file with a new name, in a sticky folder, where only
/// its owner can remove it. Nor can any file prove that a load has happened since, because the user
/// who wants to skip one could forge that too. A process therefore believes only its own memory of
/// the marks that were there at its last load.
///
/// Use it with the record locked.
class UserMarks {
  public:
    /// Replaces this user's mark, and reads the others'. Throws Errc::device if it cannot.
    explicit UserMarks(const BoardConfig &board);

    [[nodiscard]] bool another_user_came() const;

    /// Call after a load has succeeded.
    void note_load() const;

  private:
    std::string prefix_; ///< of the marks' paths; empty if there is no place for them
    std::set<std::string> others_;
};

} // namespace hetsched::detail
