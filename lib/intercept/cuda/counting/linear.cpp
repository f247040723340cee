// SPDX-License-Identifier: MIT
// Plain, pitched and managed memory, and what the program is told of the card's.
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/counting/room.hpp"
#include "intercept/cuda/parker.hpp"

#include <algorithm>

namespace hetsched::intercept::cuda {
namespace {

template <typename Pointer, typename Size>
Result allocate_plain(Real &real, Pointer *address, Size bytes, const void *caller) {
    return allocate_here(
        bytes, [&] { return real(address, bytes); },
        [&](Claim &claim, Place place) {
            claim.commit(bytes);
            holdings::insert({Key::address, *address}, hold(place.card, bytes, caller), place);
        });
}

template <typename Pointer, typename Size>
Result allocate_pitched(Real &real, Pointer *address, Size *pitch, Size width, Size height,
                        unsigned element, const void *caller) {
    constexpr std::uint64_t usual_alignment = 512;
    const std::uint64_t likely_pitch = std::max<std::uint64_t>(
        width, (width + usual_alignment - 1) / usual_alignment * usual_alignment);
    return allocate_here(
        saturating_product(likely_pitch, height),
        [&] { return real(address, pitch, width, height, element); },
        [&](Claim &claim, Place place) {
            const std::uint64_t bytes = saturating_product(*pitch, height);
            claim.commit(bytes);
            holdings::insert({Key::address, *address}, hold(place.card, bytes, caller), place);
        });
}

template <typename Size> void store_figure(Size *out, std::uint64_t bytes) {
    if (out != nullptr) {
        *out = static_cast<Size>(std::min<std::uint64_t>(bytes, std::numeric_limits<Size>::max()));
    }
}

template <typename Size> Result report_memory(Real &real, Size *free, Size *total) {
    CardMemory *card = place_for_allocation().card;
    if (card != nullptr) {
        wait_for_probe(); // or the program would size itself by what the probe leaves
    }
    Size real_free = 0;
    Size real_total = 0;
    {
        const DriverCall inside;
        const Result result = real(free, total);
        if (result != success || card == nullptr) {
            return result;
        }
        if (free != nullptr && total != nullptr) {
            real_free = *free;
            real_total = *total;
        } else {
            real(&real_free, &real_total);
        }
        Reserve::update_all(*card);
    }
    DeviceMemory reported = reported_memory(card->footprint(), {real_free, real_total});
    if (reported.total == real_total) {
        // With no limit, managed memory takes from what is free only as the driver says.
        reported.free = std::max(
            reported.free, std::min<std::uint64_t>(real_free, reported.free + card->managed_bytes));
    }
    store_figure(free, reported.free);
    store_figure(total, reported.total);
    return success;
}

template <typename Size> Result report_total(Real &real, Size *total, int ordinal) {
    CardMemory *card = nullptr;
    {
        const DriverCall inside;
        if (const Result result = real(total, ordinal); result != success) {
            return result;
        }
        card = CardMemory::of(ordinal);
    }
    if (card != nullptr && total != nullptr) {
        store_figure(total, reported_total(card->device(), *total));
    }
    return success;
}

} // namespace

Result cuMemAlloc(unsigned *address, unsigned bytes) {
    return allocate_plain(HETSCHED_REAL(cuMemAlloc), address, bytes, HETSCHED_CALLER);
}

Result cuMemAlloc_v2(Address *address, std::size_t bytes) {
    return allocate_plain(HETSCHED_REAL(cuMemAlloc_v2), address, bytes, HETSCHED_CALLER);
}

Result cuMemAllocPitch(unsigned *address, unsigned *pitch, unsigned width, unsigned height,
                       unsigned element) {
    return allocate_pitched(HETSCHED_REAL(cuMemAllocPitch), address, pitch, width, height, element,
                            HETSCHED_CALLER);
}

Result cuMemAllocPitch_v2(Address *address, std::size_t *pitch, std::size_t width,
                          std::size_t height, unsigned element) {
    return allocate_pitched(HETSCHED_REAL(cuMemAllocPitch_v2), address, pitch, width, height,
                            element, HETSCHED_CALLER);
}

/// All of it may come to the card, so all of it counts.
Result cuMemAllocManaged(Address *address, std::size_t bytes, unsigned flags) {
    return allocate_here(
        bytes, [&] { return HETSCHED_REAL(cuMemAllocManaged)(address, bytes, flags); },
        [&](Claim &claim, Place place) {
            auto holding = std::make_shared<Holding>(place.card, bytes);
            holding->add(HETSCHED_OBSTACLE_MANAGED);
            claim.commit(bytes);
            holdings::insert({Key::address, *address}, std::move(holding), place);
        });
}

Result cuMemFree(unsigned address) {
    return holdings::destroy({Key::address, address}, HETSCHED_REAL(cuMemFree), address);
}

Result cuMemFree_v2(Address address) {
    return holdings::destroy({Key::address, address}, HETSCHED_REAL(cuMemFree_v2), address);
}

Result cuMemGetInfo(unsigned *free, unsigned *total) {
    return report_memory(HETSCHED_REAL(cuMemGetInfo), free, total);
}

Result cuMemGetInfo_v2(std::size_t *free, std::size_t *total) {
    return report_memory(HETSCHED_REAL(cuMemGetInfo_v2), free, total);
}

Result cuDeviceTotalMem(unsigned *total, int card) {
    return report_total(HETSCHED_REAL(cuDeviceTotalMem), total, card);
}

Result cuDeviceTotalMem_v2(std::size_t *total, int card) {
    return report_total(HETSCHED_REAL(cuDeviceTotalMem_v2), total, card);
}

} // namespace hetsched::intercept::cuda
