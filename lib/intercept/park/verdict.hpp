// SPDX-License-Identifier: MIT
// What a probe found out about a driver, and the files that remember it: one in the user's cache,
// and for a driver that has passed, one in the host's folder, which speaks for every user.
#pragma once

#include "intercept/park/protocol.hpp"

#include <optional>
#include <string>

namespace hetsched::intercept::park {

struct Verdict {
    /// NONE if the throwaway process survived, PROBE_FAILED, DRIVER, HELPER, or UNPROVEN if it
    /// could not be tried.
    hetsched_obstacle obstacle = HETSCHED_OBSTACLE_UNPROVEN;
    PacketText<240> why{};
};

/// The verdict on one driver file. An upgrade gives the file another identity, and so none.
class VerdictFile {
  public:
    explicit VerdictFile(const std::string &driver);

    /// The user's own, or else a pass for all. A failure from more than a day ago does not count.
    [[nodiscard]] std::optional<Verdict> read() const;

    /// Keeps only what is a fact about the driver.
    void write(const Verdict &verdict) const;

    /// Whether the host's folder says that the driver has passed.
    [[nodiscard]] bool passed_for_all() const;

    /// Has it say so. That counts only if the caller owns the folder. Returns whether it does now.
    [[nodiscard]] bool pass_for_all() const;

    /// The file to lock while probing. This makes its folder; empty if there can be none.
    [[nodiscard]] std::string lock_path() const;

  private:
    [[nodiscard]] std::string path_for_writing() const;

    std::string name_; ///< empty if the driver's file has gone
};

} // namespace hetsched::intercept::park
