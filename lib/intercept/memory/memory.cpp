// SPDX-License-Identifier: MIT
// The footprints of the process.
#include "intercept/memory/footprint_client.hpp"
#include "intercept/memory/memory_thread.hpp"
#include "intercept/naming.hpp"
#include "intercept/not_cancelled.hpp"

#include <map>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// What the host said of a device on which the process has no footprint.
struct AskedLimit {
    Bytes bytes = unlimited;
    Clock::time_point valid_until;
};

struct Footprints {
    MemoryShared shared;
    std::mutex mutex;
    std::atomic<Footprint *> newest = nullptr;
    std::map<std::string, AskedLimit> asked; ///< by identity
};

Footprints &footprints() {
    return detail::per_process<Footprints>();
}

/// A device that matches several partitions of a card keeps the first one's footprint.
Footprint *find_footprint(const Device &device) {
    Footprint *found = nullptr;
    for (Footprint *other = footprints().newest; other != nullptr; other = other->older()) {
        found = same_device(other->device(), device) ? other : found;
    }
    return found;
}

Bytes ask_for_limit(const Device &device) {
    // A scan must see the device's own size, and may be the host's. No limit is lifted by this.
    if (std::string_view(program_invocation_short_name) == "hetsched-ctl") {
        return unlimited;
    }
    const NotCancelled not_cancelled;
    const JobLimit own = JobLimit::from_environment();
    auto client = FootprintClient::connect(device, own);
    auto state = detail::sized<hetsched_memory>();
    state.obstacle = HETSCHED_OBSTACLE_DRIVER;
    return client && client->exchange(state) == 0 ? std::min<Bytes>(state.limit, own.bytes)
                                                  : own.bytes;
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
    Footprint *found = find_footprint(device);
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

std::uint64_t reported_total(const Device &device, std::uint64_t total) {
    if (Footprint *footprint = find_footprint(device)) {
        return reported_total(*footprint, total);
    }
    Footprints &known = footprints();
    std::unique_lock lock(known.mutex);
    AskedLimit &asked = known.asked[device.id.identity()];
    if (Clock::now() >= asked.valid_until) {
        lock.unlock();
        const Bytes limit = ask_for_limit(device);
        lock.lock();
        asked = {limit, Clock::now() + 100ms};
    }
    return std::min(total, asked.bytes);
}

void set_parker(Parker &parker) {
    footprints().shared.parker = &parker;
    wake_memory();
}

void wake_memory() {
    footprints().shared.waker.wake();
}

} // namespace hetsched::intercept
