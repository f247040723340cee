// SPDX-License-Identifier: MIT
// The ways in which a hook gets room for a call. None may be used inside a DriverCall.
#pragma once

#include "intercept/cuda/counting/reserve.hpp"

#include <limits>

namespace hetsched::intercept::cuda {

struct Request {
    std::uint64_t bytes;
    bool essential = false; ///< it waits at once, no limit refuses it, and `bytes` is a guess
    const Reserve *grows = nullptr; ///< what it is for
    bool piece = false;             ///< the program may want several of this size together
};

/// The attempts to meet one request.
class Claim {
  public:
    Claim(CardMemory &card, const Request &request);

    /// Whether to call the driver now. Each further call says that the driver was out of memory.
    [[nodiscard]] bool next();

    /// The driver has allocated this much. Without it, nothing is counted.
    void commit(std::uint64_t bytes);

  private:
    void begin();

    CardMemory &card_;
    Request request_;
    std::optional<Allocation> allocation_; ///< empty once it is refused or committed
    bool tried_ = false;
};

/// Repeats `attempt(claim)`, which makes its own DriverCall, until it has had the room.
template <typename Attempt> Result with_room(CardMemory &card, Request request, Attempt attempt) {
    try {
        Result result = out_of_memory;
        for (Claim claim(card, request); result == out_of_memory && claim.next();) {
            result = attempt(claim);
        }
        return result;
    } catch (const std::bad_alloc &) {
        return out_of_memory;
    }
}

template <typename Call> auto call_inside(const Call &call) {
    const DriverCall inside;
    return call();
}

/// Whether the hook was called from within the driver. The outer hook then does the counting.
inline bool is_nested() {
    return Caller::current().nested();
}

/// The thread's context, in a DriverCall of its own. It has no card if the call is nested.
Place place_for_allocation();

/// A Holding for counted bytes that the code at `caller` has allocated.
std::shared_ptr<Holding> hold(CardMemory *card, std::uint64_t bytes, const void *caller,
                              std::shared_ptr<Holding> parent = nullptr);

/// Allocates `bytes` in the current context. After `call` has succeeded, `record(claim, place)`
/// commits the claim and makes the entry.
template <typename Call, typename Record>
Result allocate_here(std::uint64_t bytes, Call call, Record record) {
    const Place place = bytes != 0 ? place_for_allocation() : Place{};
    if (place.card == nullptr) {
        return call_inside(call);
    }
    return with_room(*place.card, {bytes}, [&](Claim &claim) {
        const DriverCall inside;
        const Result result = call();
        if (result == success) {
            record(claim, place);
        }
        return result;
    });
}

/// For a call that takes an unknown amount in the current context. NVML's figure counts it later.
Result with_some_room(const std::function<Result()> &call);

/// The same for a frequent call that seldom takes any. It asks for room only once it has failed.
template <typename Call> Result retry_with_room(const Call &call) {
    const Result result = call_inside(call);
    return result == out_of_memory ? with_some_room(call) : result;
}

inline std::uint64_t saturating_product(std::uint64_t a, std::uint64_t b) {
    std::uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<std::uint64_t>::max()
                                                  : product;
}

/// In a hook: an address in the code that called it.
#define HETSCHED_CALLER __builtin_return_address(0)

} // namespace hetsched::intercept::cuda
