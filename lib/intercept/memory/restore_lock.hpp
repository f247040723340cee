// SPDX-License-Identifier: MIT
#pragma once

#include "base/fd.hpp"
#include "intercept/clock.hpp"
#include "intercept/gate.hpp"
#include "intercept/memory/bytes.hpp"

namespace hetsched::intercept {

/// A lock on a card's file in /run/lock that claims room for a restore, with or without a host. It
/// ends with the process, and no child inherits it.
///
/// The lock covers a range of its own, whose length says how much is claimed. A process takes its
/// lock first, then adds up the others', and restores only if the card has room for all of them.
/// So of two that begin together at least one sees the other, nobody blocks while holding a lock,
/// and a holder that is stopped keeps only its own room from others.
class RestoreLock {
  public:
    /// With no host, an allocation has looked for locks at most this long ago.
    static constexpr Time seen_within = std::chrono::milliseconds(50);

    static std::string path(const Device &device);

    /// The sum of all claims on the card.
    static Bytes claimed(const Device &device);

    /// If the file cannot be locked, this warns once and claims nothing.
    RestoreLock(const Device &device, Bytes bytes);

    /// The sum of the others' claims, just after this one was made.
    [[nodiscard]] Bytes others() const { return others_; }

  private:
    Mapping file_;
    Bytes others_ = 0;
};

} // namespace hetsched::intercept
