// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/reserve.hpp"

#include "base/fork.hpp"
#include "intercept/cuda/context.hpp"
#include "intercept/cuda/counting/room.hpp"

#include <vector>

namespace hetsched::intercept::cuda {
namespace {

struct ReserveList {
    std::mutex mutex;
    std::vector<std::weak_ptr<Reserve>> all;
};

std::vector<std::shared_ptr<Reserve>> reserves_on(const CardMemory &card) {
    auto &list = detail::per_process<ReserveList>();
    std::vector<std::shared_ptr<Reserve>> found;
    const std::lock_guard lock(list.mutex);
    for (const auto &weak : list.all) {
        if (auto reserve = weak.lock(); reserve && &reserve->card() == &card) {
            found.push_back(std::move(reserve));
        }
    }
    return found;
}

} // namespace

void Reserve::enlist(const std::shared_ptr<Reserve> &reserve) {
    auto &list = detail::per_process<ReserveList>();
    const std::lock_guard lock(list.mutex);
    std::erase_if(list.all, [](const auto &weak) { return weak.expired(); });
    list.all.push_back(reserve);
}

void Reserve::update_all(const CardMemory &card) {
    for (const auto &reserve : reserves_on(card)) {
        const RelaxedCaptureMode relaxed; // a capture may begin at any moment
        reserve->update();
    }
}

bool Reserve::trim_all(const CardMemory &card, const Reserve *except) {
    bool fell = false;
    for (const auto &reserve : reserves_on(card)) {
        fell |= reserve.get() != except && reserve->trim();
    }
    return fell;
}

template <typename Grow> std::optional<std::uint64_t> Reserve::refresh(Grow grow) {
    const std::lock_guard lock(mutex_);
    const RelaxedIfCapturing relaxed;
    const auto now = closed_ ? std::nullopt : read();
    if (now && *now > bytes_) {
        grow(*now - bytes_);
    } else if (now) {
        card_->adjust(-static_cast<std::int64_t>(bytes_ - *now));
    }
    bytes_ = now.value_or(bytes_);
    return now;
}

std::optional<std::uint64_t> Reserve::update() {
    return refresh([&](std::uint64_t more) { card_->adjust(static_cast<std::int64_t>(more)); });
}

std::uint64_t Reserve::take_growth() {
    std::uint64_t growth = 0;
    refresh([&](std::uint64_t more) { growth = more; });
    return growth;
}

void Reserve::update(Claim &claim) {
    refresh([&](std::uint64_t more) { claim.commit(more); });
}

bool Reserve::trim() {
    const auto before = update();
    if (const std::lock_guard lock(mutex_); !closed_) {
        const RelaxedCaptureMode relaxed;
        give_back();
    }
    return update() < before;
}

void Reserve::set_closed(bool closed) {
    const std::lock_guard lock(mutex_);
    closed_ = closed;
}

} // namespace hetsched::intercept::cuda
