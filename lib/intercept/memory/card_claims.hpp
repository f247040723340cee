// SPDX-License-Identifier: MIT
#pragma once

#include "base/fork.hpp"
#include "intercept/gate.hpp"
#include "intercept/memory/bytes.hpp"

#include <array>
#include <vector>

namespace hetsched::intercept {

/// The room on a card that processes are about to take, as range_claims.hpp describes. No child
/// inherits a claim. Not thread-safe.
///
/// The locks are on the folder /dev. Unlike a file in /run/lock, it is there and readable for all,
/// and no user can remove it, hide it or lock it for writing.
class CardClaims {
  public:
    enum class Kind { restore, allocation };

    explicit CardClaims(const Device &device);

    /// Replaces this object's claim of that kind, with no gap. Zero ends it. Sets errno if it
    /// fails.
    bool set(Kind kind, Bytes bytes);

    std::vector<Bytes> others(Kind kind);

  private:
    bool open();
    [[nodiscard]] unsigned region(Kind kind) const { return region_ + static_cast<unsigned>(kind); }

    detail::PrivateFd folder_;
    unsigned region_;
    std::array<std::optional<off_t>, 2> places_;
};

} // namespace hetsched::intercept
