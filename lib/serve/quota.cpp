// SPDX-License-Identifier: MIT
#include "serve/quota.hpp"

#include <algorithm>

namespace hetsched::serve {

void DescriptorQuota::Refund::operator()(DescriptorQuota *quota) const {
    quota->used_ -= count;
    if ((quota->users_[uid] -= count) == 0) {
        quota->users_.erase(uid);
    }
}

std::size_t DescriptorQuota::used_by(uid_t uid) const {
    const auto found = users_.find(uid);
    return found != users_.end() ? found->second : 0;
}

DescriptorQuota::Charge DescriptorQuota::take(uid_t uid, std::size_t count) {
    const std::size_t total = used_ + count;
    if (total > size_) {
        return {};
    }
    const std::size_t share = 2 * (common() - std::min(common(), total));
    // From one process with one task, up to a few jobs.
    const std::size_t least = std::clamp<std::size_t>((size_ - total) / 16, 2, 32);
    if (used_by(uid) + count > std::max(share, least)) {
        return {};
    }
    users_[uid] += count;
    used_ = total;
    return {this, Refund{uid, count}};
}

} // namespace hetsched::serve
