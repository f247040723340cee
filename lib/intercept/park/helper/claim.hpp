// SPDX-License-Identifier: MIT
// How helpers tell each other of memory that they are about to take.
#pragma once

#include "base/fd.hpp"

#include <cstdint>
#include <string>

namespace hetsched::intercept::park {

/// Lasts as long as the object. A helper makes its claim before it looks at the others, so two
/// cannot miss each other.
///
/// A claim is a read lock on a range of a file that all can read, with a byte for each MiB. So it
/// works between users, needs no folder, and ends when its helper is killed. The file is the
/// driver's, which containers share with their host.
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
    [[nodiscard]] off_t region(Kind kind) const;
    [[nodiscard]] std::uint64_t others_between(off_t start, off_t end) const;

    Fd file_;
    unsigned card_;
};

} // namespace hetsched::intercept::park
