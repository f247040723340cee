// SPDX-License-Identifier: MIT
// Dividing a fixed number of descriptors among any number of users.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <limits>
#include <memory>
#include <unordered_map>

namespace hetsched::serve {

/// A pool of descriptors. No fixed limit for each user could leave some for the next, so a user's
/// limit falls as the pool fills (Choudhury and Hahne's dynamic thresholds): nobody gets more than
/// twice what is left. The last quarter goes only to users who have next to none.
class DescriptorQuota {
    struct Refund {
        uid_t uid;
        std::size_t count;
        void operator()(DescriptorQuota *quota) const;
    };

  public:
    /// Descriptors that count against a user until this is destroyed. Null if they were refused.
    using Charge = std::unique_ptr<DescriptorQuota, Refund>;

    /// Charges that are outstanding stay, even if they exceed `size`.
    void resize(std::size_t size) { size_ = size; }

    [[nodiscard]] Charge take(uid_t uid, std::size_t count);
    [[nodiscard]] std::size_t used_by(uid_t uid) const;
    /// What a user gets who has the pool to themselves.
    [[nodiscard]] std::size_t most_for_one() const { return common() * 2 / 3; }

  private:
    [[nodiscard]] std::size_t common() const { return size_ - size_ / 4; }

    std::size_t size_ = std::numeric_limits<int>::max();
    std::size_t used_ = 0;
    std::unordered_map<uid_t, std::size_t> users_;
};

} // namespace hetsched::serve
