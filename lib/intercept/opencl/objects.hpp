// SPDX-License-Identifier: MIT
// The memory objects and shared allocations that the program has, and where each is counted.
//
// An object is counted until the driver destroys it. That may be long after the program has let go
// of it, and meanwhile the object is *abandoned*.
#pragma once

#include "intercept/opencl/global_memory.hpp"

namespace hetsched::intercept::opencl {

enum class Backing {
    device,
    pinned,  ///< CL_MEM_ALLOC_HOST_PTR
    program, ///< CL_MEM_USE_HOST_PTR
};

enum class Handle {
    mem_object,
    pointer,
    opaque_pointer, ///< kernels get it through an extension's calls, which the layer does not see
};

struct ObjectInfo {
    cl_context context = nullptr;
    std::uint64_t bytes = 0;
    Handle handle = Handle::mem_object;
    Backing backing = Backing::device;

    /// Whether it lies in that memory as soon as it is on that device at all.
    [[nodiscard]] bool lies_in(const GlobalMemory &memory) const {
        return backing == Backing::device || (memory.unified && backing == Backing::pinned);
    }

    /// A card may keep a copy of what lies in the host's memory.
    [[nodiscard]] bool may_take(const GlobalMemory &memory) const {
        return lies_in(memory) || !memory.unified;
    }
};

/// Addresses are reused, so the serial number tells one object from the next.
struct ObjectId {
    const void *address = nullptr;
    std::uint64_t serial = 0;

    auto operator<=>(const ObjectId &) const = default;
};

using ObjectIds = std::vector<ObjectId>;

/// All thread-safe. They ignore objects that they do not know, and a forked child knows none.
namespace objects {

/// Its bytes are already counted in `home`. With a null one it is *deferred*: each device counts it
/// from its first use there.
ObjectId add(const void *address, const ObjectInfo &info, Footprint *home);

/// A sub-buffer, an image that is made from another object, or a buffer in a shared allocation.
void add_view(cl_mem view, const void *parent);

/// Has the driver tell when it destroys the object, if it can.
void watch(cl_mem object, ObjectId id);

/// These follow the program's references. Call the second before the driver's function.
void retained(cl_mem object);
void before_release(cl_mem object);

void abandon(ObjectId id);
void destroyed(ObjectId id);
void context_destroyed(cl_context context);

/// The object that has this handle, that this handle is a view of, or that holds this address.
std::optional<ObjectId> find(const void *address);

/// Only if the address is its first, and it belongs to the context.
std::optional<ObjectId> find_pointer(cl_context context, const void *address);

struct Found {
    ObjectId id;
    ObjectInfo info;
};

/// These two take no lock.
bool any_abandoned();
bool any_deferred();

std::vector<Found> abandoned_in(const Footprint &footprint);

/// The deferred objects of the queue's context that no device counts yet.
ObjectIds unplaced(cl_command_queue queue, bool only_opaque);

/// Those of `ids` that are deferred and that the footprint does not count yet, each once.
std::vector<Found> missing_from(const Footprint &footprint, ObjectIds ids);

/// Its bytes are now counted there. False if it is gone, or was there already.
bool place(ObjectId id, Footprint &footprint);

} // namespace objects
} // namespace hetsched::intercept::opencl
