// SPDX-License-Identifier: MIT
// A state file on disk, which is only ever replaced whole.
#pragma once

#include "base/fd.hpp"
#include "runtime/state/format.hpp"

#include <optional>

namespace hetsched::detail {

class StateFile {
  public:
    /// Throws Errc::state_file if the path can never hold a state.
    StateFile(std::string path, const StateTag &tag);

    /// Replaces the state with the file's. Empty if there is no file yet; throws Errc::state_file.
    [[nodiscard]] std::optional<Progress> load(const untyped::State &state) const;

    /// On return the state is on the disk. Throws Errc::state, with the file as it was.
    void save(const untyped::State &state, Progress progress) const;

  private:
    [[noreturn]] void refuse(const std::string &why) const;

    std::string path_; ///< as given, for messages
    StateTag tag_;
    Fd folder_;
    std::string name_;
};

} // namespace hetsched::detail
