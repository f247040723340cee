// SPDX-License-Identifier: MIT
#include "intercept/opencl/residency.hpp"

#include "base/fork.hpp"
#include "intercept/opencl/allocate.hpp"
#include "intercept/opencl/launch.hpp"

#include <cstring>
#include <map>
#include <mutex>
#include <unordered_map>

namespace hetsched::intercept::opencl {
namespace {

/// What a kernel has been given while some object was deferred. An argument that has changed unseen
/// was an object that is gone or not deferred, so it does no harm.
struct Arguments {
    std::map<cl_uint, ObjectId> direct;
    ObjectIds indirect;
};

/// An entry lasts until another kernel has its address.
struct Kernels {
    std::mutex mutex;
    std::unordered_map<cl_kernel, Arguments> all;
};

Kernels &kernels() {
    return detail::per_process<Kernels>();
}

void note_argument(cl_kernel kernel, cl_uint index, const void *value) {
    const std::optional<ObjectId> id = value != nullptr ? objects::find(value) : std::nullopt;
    Kernels &known = kernels();
    const std::lock_guard lock(known.mutex);
    if (id) {
        known.all[kernel].direct[index] = *id;
    } else if (const auto found = known.all.find(kernel); found != known.all.end()) {
        found->second.direct.erase(index);
    }
}

cl_kernel note_kernel(cl_kernel made, cl_kernel original = nullptr) {
    Kernels &known = kernels();
    const std::lock_guard lock(known.mutex);
    known.all.erase(made);
    if (const auto found = known.all.find(original); made != nullptr && found != known.all.end()) {
        known.all.emplace(made, found->second);
    }
    return made;
}

cl_int create_kernels(cl_program program, cl_uint room, cl_kernel *made, cl_uint *count) {
    cl_uint own_count = 0;
    count = count != nullptr ? count : &own_count;
    const cl_int status = next.clCreateKernelsInProgram(program, room, made, count);
    for (cl_uint i = 0; status == CL_SUCCESS && made != nullptr && i < std::min(room, *count);
         ++i) {
        note_kernel(made[i]);
    }
    return status;
}

cl_int set_argument(cl_kernel kernel, cl_uint index, std::size_t size, const void *value) {
    const cl_int status = next.clSetKernelArg(kernel, index, size, value);
    if (status == CL_SUCCESS && size == sizeof(cl_mem) && objects::any_deferred()) {
        const void *object = nullptr;
        if (value != nullptr) {
            std::memcpy(static_cast<void *>(&object), value, size);
        }
        note_argument(kernel, index, object);
    }
    return status;
}

cl_int set_pointer_argument(cl_kernel kernel, cl_uint index, const void *pointer) {
    const cl_int status = next.clSetKernelArgSVMPointer(kernel, index, pointer);
    if (status == CL_SUCCESS && objects::any_deferred()) {
        note_argument(kernel, index, pointer);
    }
    return status;
}

cl_int set_exec_info(cl_kernel kernel, cl_kernel_exec_info what, std::size_t size,
                     const void *value) {
    const cl_int status = next.clSetKernelExecInfo(kernel, what, size, value);
    if (status == CL_SUCCESS && what == CL_KERNEL_EXEC_INFO_SVM_PTRS && objects::any_deferred()) {
        Uses uses;
        uses.add_each(static_cast<void *const *>(value), size / sizeof(void *));
        const std::lock_guard lock(kernels().mutex);
        kernels().all[kernel].indirect = std::move(uses.ids);
    }
    return status;
}

/// A program has no cache to free for a command, so it waits; but a callback holds up the driver.
Patience patience_for_command() {
    return in_callback() ? Patience::when_repeated : Patience::at_once;
}

} // namespace

void Uses::add(const void *address) {
    if (address != nullptr && objects::any_deferred()) {
        if (const std::optional<ObjectId> id = objects::find(address)) {
            ids.push_back(*id);
        }
    }
}

Uses uses_of(cl_kernel kernel, cl_command_queue queue) {
    if (!objects::any_deferred()) {
        return {};
    }
    Uses uses{objects::unplaced(queue, true)};
    Kernels &known = kernels();
    const std::lock_guard lock(known.mutex);
    if (const auto found = known.all.find(kernel); found != known.all.end()) {
        const auto &[direct, indirect] = found->second;
        uses.ids.insert(uses.ids.end(), indirect.begin(), indirect.end());
        for (const auto &[index, id] : direct) {
            uses.ids.push_back(id);
        }
    }
    return uses;
}

bool make_resident(GlobalMemory &memory, const Uses &uses) {
    Footprint &footprint = memory.footprint();
    std::vector<objects::Found> missing = objects::missing_from(footprint, uses.ids);
    std::erase_if(missing, [&](const objects::Found &one) {
        return !(uses.maps ? one.info.lies_in(memory) : one.info.may_take(memory));
    });
    if (missing.empty()) {
        return true;
    }
    std::uint64_t bytes = 0;
    for (const objects::Found &one : missing) {
        bytes += one.info.bytes;
    }
    std::optional<Allocation> allocation;
    if (!admit(allocation, footprint, bytes, patience_for_command())) {
        // Another thread may have placed the same objects meanwhile.
        return objects::missing_from(footprint, uses.ids).empty();
    }
    allocation->commit(bytes);
    for (const objects::Found &one : missing) {
        if (!objects::place(one.id, footprint)) {
            release(footprint, one.info.bytes);
        }
    }
    return true;
}

// The objects are counted already, and the driver does not say how much it lacks. So the request
// grows until the count cannot meet it either, which has neighbours parked or waited for.
cl_int retry_with_room(GlobalMemory &memory, const std::function<cl_int()> &call) {
    constexpr std::uint64_t steps = 64;
    cl_int status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    bool granted = true;
    for (std::uint64_t step = 1;
         step <= steps && granted && status == CL_MEM_OBJECT_ALLOCATION_FAILURE; ++step) {
        {
            // It ends before the call, which may block, so that it holds nobody back.
            Allocation room(memory.footprint(), memory.total / steps * step, patience_for_command(),
                            false);
            const bool first_attempt = room.admit();
            granted = first_attempt && room.admit();
        }
        status = call();
    }
    return status;
}

void wrap_kernel_arguments(cl_icd_dispatch &table) {
    table.clCreateKernel = [](auto... args) { return note_kernel(next.clCreateKernel(args...)); };
    table.clCloneKernel = [](cl_kernel original, cl_int *status) {
        return note_kernel(next.clCloneKernel(original, status), original);
    };
    table.clCreateKernelsInProgram = create_kernels;
    table.clSetKernelArg = set_argument;
    table.clSetKernelArgSVMPointer = set_pointer_argument;
    table.clSetKernelExecInfo = set_exec_info;
}

} // namespace hetsched::intercept::opencl
