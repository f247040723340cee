// SPDX-License-Identifier: MIT
// How helpers tell each other of memory that they are about to take.
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <string>

namespace hetsched::intercept::park {

/// A claim as in range_claims.hpp, for as long as the object lives. The file is the driver's, which
/// all can read, and which containers share with their host.
class Claim {
  public:
    enum class Kind {
        host_memory, ///< for a park
        restore,
        context, ///< a probe's, or one that measures a card
    };

    /// `card` is an identity. Cards may share claims by chance, which only overstates them.
    Claim(const std::string &file, Kind kind, std::string_view card, std::uint64_t bytes);

    /// The sum of the other claims of that kind, on the same card.
    [[nodiscard]] std::uint64_t others(Kind kind) const;

  private:
    Fd file_;
    unsigned card_;
};

} // namespace hetsched::intercept::park
