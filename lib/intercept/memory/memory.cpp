// SPDX-License-Identifier: MIT
// The footprints of the process.
#include "intercept/memory/memory_thread.hpp"
#include "intercept/naming.hpp"

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

struct Footprints {
    MemoryShared shared;
    std::mutex mutex;
    std::atomic<Footprint *> newest = nullptr;
};

Footprints &footprints() {
    return detail::per_process<Footprints>();
}

/// Keeps the memory thread out of drivers that are being torn down. It takes no lock, since exit()
/// may have been called from a signal handler.
void stop_using_sources() {
    MemoryShared &shared = footprints().shared;
    shared.exiting = true;
    shared.wait_for_sources();
}

} // namespace

void MemoryShared::wait_for_sources() const {
    for (const auto limit = Clock::now() + 1s; in_source != 0 && Clock::now() < limit;) {
        std::this_thread::sleep_for(50us);
    }
}

Footprint &footprint_for(const Device &device, MemorySource &source) {
    Footprints &known = footprints();
    const std::lock_guard lock(known.mutex);
    // A device that matches several partitions of a card keeps the first one's footprint.
    Footprint *found = nullptr;
    for (Footprint *other = known.newest; other != nullptr; other = other->older()) {
        found = same_device(other->device(), device) ? other : found;
    }
    const bool is_new = found == nullptr;
    if (is_new) {
        found = new Footprint(device, known.shared, known.newest);
    }
    if (!found->add_source(source)) {
        return *found;
    }
    // The source's driver has started by now, so this runs before its exit handlers.
    std::atexit(stop_using_sources);
    if (is_new) {
        known.newest = found;
    }
    if (!known.shared.has_thread) {
        known.shared.has_thread = start_memory_thread(known.shared, known.newest);
    }
    if (!known.shared.has_thread) {
        found->publish_no_host();
    }
    known.shared.waker.wake();
    return *found;
}

Footprint &usable(Footprint &footprint) {
    Footprint *own = &footprint;
    if (footprint.inherited()) {
        for (const auto *node = footprint.sources(); node != nullptr; node = node->older) {
            own = &footprint_for(footprint.device(), node->source);
        }
    }
    return *own;
}

Fit fit_of(Footprint &footprint, std::uint64_t bytes) {
    Footprint &own = usable(footprint);
    return own.shared().exiting ? Fit::sure : own.fit_of(bytes);
}

void release(Footprint &footprint, std::uint64_t bytes) {
    // A child that frees what its parent allocated has nothing to count, and needs no thread.
    if (footprint.inherited() && footprints().newest == nullptr) {
        return;
    }
    if (Footprint &own = usable(footprint); !own.shared().exiting) {
        own.change(0, bytes, true);
    }
}

void adjust(Footprint &footprint, std::int64_t bytes) {
    const auto size = static_cast<Bytes>(bytes);
    if (Footprint &own = usable(footprint); !own.shared().exiting) {
        own.change(bytes > 0 ? size : 0, bytes < 0 ? -size : 0, false);
    }
}

void note_use(Footprint &footprint) {
    MemoryShared &shared = footprint.inherited() ? footprints().shared : footprint.shared();
    shared.used_at.store(Clock::now(), std::memory_order_relaxed);
}

DeviceMemory reported_memory(Footprint &footprint, DeviceMemory real) {
    return usable(footprint).reported(real);
}

std::uint64_t reported_total(Footprint &footprint, std::uint64_t total) {
    return std::min(total, usable(footprint).limit());
}

void set_parker(Parker &parker) {
    footprints().shared.parker = &parker;
    wake_memory();
}

void wake_memory() {
    footprints().shared.waker.wake();
}

} // namespace hetsched::intercept
