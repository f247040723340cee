// SPDX-License-Identifier: MIT
#include "intercept/opencl/allocate.hpp"

#include "intercept/opencl/dispatch.hpp"

#include <algorithm>

namespace hetsched::intercept::opencl {
namespace {

/// Those in which the object may come to lie. Sub-devices of one device count once.
std::vector<GlobalMemory *> memories_for(const Request &request) {
    std::vector<GlobalMemory *> memories;
    std::vector<cl_device_id> devices = devices_of(request.info.context);
    if (std::ranges::count(devices, request.device) != 0) {
        devices = {request.device};
    }
    for (cl_device_id device : devices) {
        if (const std::optional<Target> target = target_of(device);
            target && std::ranges::count(memories, target->memory) == 0) {
            memories.push_back(target->memory);
        }
    }
    return memories;
}

ObjectInfo info_of(const Request &request, void *made) {
    ObjectInfo info = request.info;
    if (std::size_t size = 0;
        request.estimated && driver_has<&cl_icd_dispatch::clGetMemObjectInfo>(made) &&
        query_value(next.clGetMemObjectInfo, static_cast<cl_mem>(made), CL_MEM_SIZE, size) &&
        size != 0) {
        info.bytes = size;
    }
    return info;
}

void record(void *made, const ObjectInfo &info, Footprint *home) {
    const ObjectId id = objects::add(made, info, home);
    if (info.handle == Handle::mem_object) {
        objects::watch(static_cast<cl_mem>(made), id);
    }
}

/// The driver's own complaint comes first. It is asked for as little as will show one, since a
/// driver that allocates at once would take the memory that was just refused.
void refuse(bool too_large, cl_int *status, const Create &create, const Discard &discard) {
    if (void *made = create(!too_large, status)) {
        discard(made);
        *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
}

void *allocate_in(GlobalMemory &memory, const Request &request, cl_int *status,
                  const Create &create, const Discard &discard) {
    const std::uint64_t bytes = request.info.bytes;
    std::optional<Allocation> allocation;
    if (!admit(allocation, memory.footprint(), bytes, Patience::when_repeated)) {
        refuse(bytes > memory.largest_object, status, create, discard);
        return nullptr;
    }
    do {
        if (void *made = create(false, status)) {
            const ObjectInfo info = info_of(request, made);
            allocation->commit(info.bytes);
            record(made, info, &memory.footprint());
            return made;
        }
    } while ((*status == CL_MEM_OBJECT_ALLOCATION_FAILURE || *status == CL_OUT_OF_RESOURCES) &&
             allocation->admit());
    return nullptr;
}

} // namespace

void *allocate(const Request &request, cl_int *status, const Create &create,
               const Discard &discard) {
    cl_int own_status = CL_SUCCESS;
    status = status != nullptr ? status : &own_status;
    const ObjectInfo &info = request.info;
    const std::vector<GlobalMemory *> memories = memories_for(request);
    if (info.bytes == 0 ||
        std::ranges::none_of(memories, [&](auto *one) { return info.may_take(*one); })) {
        return create(false, status);
    }
    if (memories.size() == 1 && info.lies_in(*memories[0])) {
        return allocate_in(*memories[0], request, status, create, discard);
    }
    if (std::ranges::all_of(memories, [&](GlobalMemory *one) {
            return info.lies_in(*one) && reported_total(one->footprint(), info.bytes) < info.bytes;
        })) {
        refuse(info.bytes > memories[0]->largest_object, status, create, discard);
        return nullptr;
    }
    void *made = create(false, status);
    if (made != nullptr) {
        record(made, info_of(request, made), nullptr);
    }
    return made;
}

} // namespace hetsched::intercept::opencl
