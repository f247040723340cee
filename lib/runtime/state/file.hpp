// SPDX-License-Identifier: MIT
// A state file on disk, which is only ever replaced whole.
#pragma once

#include "base/fd.hpp"
#include "runtime/state/identity.hpp"
#include "runtime/state/lock.hpp"

#include <memory>

namespace hetsched::detail {

/// One run's exclusive use of a state file.
class StateFile {
  public:
    /// Throws Errc::state_file if another run uses the file, or if it is unfinished and a save
    /// could not replace it.
    StateFile(std::string path, const StateTag &tag, const untyped::State &state);

    /// Replaces the state with the file's. Empty if there is no file yet; throws Errc::state_file.
    [[nodiscard]] std::optional<Progress> load();

    /// Throws Errc::state_file if a save could not replace the file.
    void require_replaceable() const;

    /// On return the state is on the disk. Throws Errc::state, with the file as it was.
    void save(Progress progress);

    /// As StateIdentity::note_end().
    void note_end() const;

  private:
    [[noreturn]] void refuse(const std::string &why) const;
    void open_folder();
    bool try_lock();
    void lock();
    void rehearse_save();

    std::string path_; ///< as given, for messages
    untyped::State state_;
    StateIdentity identity_;
    Fd folder_;
    std::string name_;
    std::string obstacle_; ///< why a save would fail; empty if it would not
    bool saved_result_ = false;
    LockableFile name_lock_;
    std::unique_ptr<LockableFile> current_; ///< the latest version; null while there is none
};

} // namespace hetsched::detail
