// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/room.hpp"

#include "intercept/cuda/libraries.hpp"
#include "intercept/cuda/parker.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace hetsched::intercept::cuda {
namespace {

/// More than any card has, and small enough to be added to.
constexpr std::uint64_t largest_request = std::uint64_t{1} << 56;

/// The least that the driver takes of a card.
constexpr std::uint64_t card_page = 2 << 20;

/// Whether a probe was running, and so may have had the room.
bool waited_for_probe() {
    const auto start = Clock::now();
    wait_for_probe();
    return Clock::now() - start > std::chrono::milliseconds(1);
}

/// PyTorch always loads NCCL, so that shows nothing. But every communicator has device memory, and
/// NCCL has its own copy of CUDA's runtime, so the driver is asked for it from NCCL's code.
bool is_nccl(const void *caller) {
    static std::array<std::atomic<std::uintptr_t>, 61>
        answers; // twice the address, plus the answer
    const auto code = reinterpret_cast<std::uintptr_t>(caller);
    auto &cached = answers[code % answers.size()];
    std::uintptr_t answer = cached.load(std::memory_order_relaxed);
    if (answer / 2 != code) {
        answer = 2 * code + (lies_in_library(code, "libnccl") ? 1 : 0);
        cached.store(answer, std::memory_order_relaxed);
    }
    return answer % 2 != 0;
}

} // namespace

Claim::Claim(CardMemory &card, const Request &request) : card_(card), request_(request) {
    request_.bytes = std::min(request.bytes, largest_request);
    if (card.nearly_full_after(request_.bytes)) {
        wait_for_probe();
    }
    begin();
}

void Claim::begin() {
    const Patience ordinary = request_.piece ? Patience::in_pieces : Patience::when_repeated;
    allocation_.emplace(card_.footprint(), request_.bytes,
                        request_.essential ? Patience::at_once : ordinary, !request_.essential);
}

bool Claim::next() {
    if (!allocation_) {
        return false;
    }
    const bool first = !std::exchange(tried_, true);
    if ((!first && waited_for_probe()) || allocation_->admit()) {
        return true;
    }
    allocation_.reset();
    if (!first) {
        return false;
    }
    // A limit has refused it. The driver would take back its unused reserves before it did so.
    if (const DriverCall inside; !Reserve::trim_all(card_, request_.grows)) {
        return false;
    }
    begin();
    return allocation_->admit();
}

void Claim::commit(std::uint64_t bytes) {
    if (allocation_) {
        card_.commit(*allocation_, bytes);
        allocation_.reset();
    } else {
        card_.adjust(static_cast<std::int64_t>(bytes));
    }
}

Place place_for_allocation() {
    const Place place = is_nested() ? Place{} : call_inside(Place::current);
    if (place.card != nullptr && !place.card->has_context()) {
        place.card->adopt_context(place.context);
    }
    return place;
}

std::shared_ptr<Holding> hold(CardMemory *card, std::uint64_t bytes, const void *caller,
                              std::shared_ptr<Holding> parent) {
    auto holding = std::make_shared<Holding>(card, bytes, std::move(parent));
    if (is_nccl(caller)) {
        holding->add(HETSCHED_OBSTACLE_NCCL);
    }
    return holding;
}

Result with_some_room(const std::function<Result()> &call) {
    CardMemory *card = place_for_allocation().card;
    if (card == nullptr) {
        return call_inside(call);
    }
    return with_room(*card, {.bytes = card_page, .essential = true}, [&](Claim &claim) {
        const Result result = call_inside(call);
        if (result == success) {
            claim.commit(0);
        }
        return result;
    });
}

} // namespace hetsched::intercept::cuda
