// SPDX-License-Identifier: MIT
#include "intercept/opencl/dispatch.hpp"

#include "intercept/environment.hpp"
#include "intercept/opencl/allocate.hpp"
#include "intercept/opencl/device_order.hpp"
#include "intercept/opencl/launch.hpp"
#include "intercept/opencl/segments.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>

namespace hetsched::intercept::opencl {
namespace {

using Table = cl_icd_dispatch;

/// A platform whose driver has the layer in its table.
struct Attached {
    cl_platform_id platform;
    const Table *table;
    Table original{};
    std::atomic<Attached *> later = nullptr;
};

std::mutex attaching;
std::atomic<Attached *> first_attached;
std::atomic<const Table *> first_loader;

/// The function below the layer for `object`. A null one stands for the default platform. An entry
/// beyond table_size() has no original, and is still the driver's own.
template <auto entry> auto below(const void *object) {
    for (const Attached *one = first_attached; one != nullptr; one = one->later) {
        if ((object == nullptr || one->table == &table_of(object)) &&
            one->original.*entry != nullptr) {
            return one->original.*entry;
        }
    }
    const Table *loader = first_loader;
    return loader != nullptr ? loader->*entry : table_of(object).*entry;
}

template <auto entry, typename Result, typename Object, typename... Args>
void route(Result (*&function)(Object *, Args...)) {
    function = [](Object *object, Args... args) { return below<entry>(object)(object, args...); };
}

template <auto... entries> void route_by_first_argument() {
    (route<entries>(next.*entries), ...);
}

cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (const Table *loader = first_loader) {
        return loader->clGetPlatformIDs(room, platforms, count);
    }
    cl_uint found = 0;
    for (const Attached *one = first_attached; one != nullptr; one = one->later, ++found) {
        if (found < room) {
            platforms[found] = one->platform;
        }
    }
    if (count != nullptr) {
        *count = found;
    }
    return CL_SUCCESS;
}

void fill_next() {
    using T = Table;
    route_by_first_argument<
        &T::clCreateCommandQueue, &T::clCreateCommandQueueWithProperties, &T::clCreateUserEvent,
        &T::clEnqueueAcquireEGLObjectsKHR, &T::clEnqueueAcquireGLObjects, &T::clEnqueueBarrier,
        &T::clEnqueueBarrierWithWaitList, &T::clEnqueueCopyBuffer, &T::clEnqueueCopyBufferRect,
        &T::clEnqueueCopyBufferToImage, &T::clEnqueueCopyImage, &T::clEnqueueCopyImageToBuffer,
        &T::clEnqueueFillBuffer, &T::clEnqueueFillImage, &T::clEnqueueMapBuffer,
        &T::clEnqueueMapImage, &T::clEnqueueMarker, &T::clEnqueueMarkerWithWaitList,
        &T::clEnqueueMigrateMemObjects, &T::clEnqueueNDRangeKernel, &T::clEnqueueNativeKernel,
        &T::clEnqueueReadBuffer, &T::clEnqueueReadBufferRect, &T::clEnqueueReadImage,
        &T::clEnqueueReleaseEGLObjectsKHR, &T::clEnqueueReleaseGLObjects, &T::clEnqueueSVMFree,
        &T::clEnqueueSVMMap, &T::clEnqueueSVMMemFill, &T::clEnqueueSVMMemcpy,
        &T::clEnqueueSVMMigrateMem, &T::clEnqueueSVMUnmap, &T::clEnqueueTask,
        &T::clEnqueueUnmapMemObject, &T::clEnqueueWaitForEvents, &T::clEnqueueWriteBuffer,
        &T::clEnqueueWriteBufferRect, &T::clEnqueueWriteImage, &T::clFinish, &T::clFlush,
        &T::clGetCommandQueueInfo, &T::clGetContextInfo, &T::clGetDeviceIDs, &T::clGetDeviceInfo,
        &T::clGetEventInfo, &T::clGetExtensionFunctionAddressForPlatform, &T::clGetKernelInfo,
        &T::clGetPlatformInfo, &T::clReleaseCommandQueue, &T::clReleaseContext, &T::clReleaseEvent,
        &T::clRetainCommandQueue, &T::clRetainEvent, &T::clSetEventCallback,
        &T::clSetUserEventStatus>();
    route_by_first_argument<&T::clCloneKernel, &T::clCreateBuffer, &T::clCreateBufferWithProperties,
                            &T::clCreateImage, &T::clCreateImage2D, &T::clCreateImage3D,
                            &T::clCreateImageWithProperties, &T::clCreateKernel,
                            &T::clCreateKernelsInProgram, &T::clCreatePipe, &T::clCreateSubBuffer,
                            &T::clGetMemObjectInfo, &T::clReleaseMemObject, &T::clRetainMemObject,
                            &T::clSVMAlloc, &T::clSVMFree, &T::clSetContextDestructorCallback,
                            &T::clSetKernelArg, &T::clSetKernelArgSVMPointer,
                            &T::clSetKernelExecInfo, &T::clSetMemObjectDestructorCallback>();

    next.clGetPlatformIDs = list_platforms;
    next.clGetExtensionFunctionAddress = [](const char *name) {
        return first_loader.load()->clGetExtensionFunctionAddress(name);
    };
    next.clWaitForEvents = [](cl_uint count, const cl_event *events) {
        return below<&T::clWaitForEvents>(count != 0 && events != nullptr ? events[0]
                                                                          : nullptr)(count, events);
    };
    next.clCreateContext = [](const cl_context_properties *properties, cl_uint count,
                              const cl_device_id *devices, auto... rest) {
        return below<&T::clCreateContext>(count != 0 && devices != nullptr ? devices[0] : nullptr)(
            properties, count, devices, rest...);
    };
    next.clCreateContextFromType = [](const cl_context_properties *properties, auto... rest) {
        return below<&T::clCreateContextFromType>(platform_in(properties))(properties, rest...);
    };
}

/// Tells `run`, which reads /proc, that launches will be seen. A loader may map the layer and still
/// reject it, so the library itself is no sign of that.
void show_attached() {
    if (const int file = memfd_create(attached_mark, MFD_CLOEXEC); file >= 0) {
        [[maybe_unused]] void *kept = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE, file, 0);
        close(file);
    }
}

/// The functions that the layer replaces. The other entries are null.
const Table &wrappers() {
    static const Table table = [] {
        fill_next();
        show_attached();
        Table made{};
        made.clGetDeviceInfo = get_limited_device_info;
        wrap_device_order(made);
        wrap_launches(made);
        wrap_commands(made);
        wrap_transfers(made);
        wrap_extensions(made);
        wrap_mem_objects(made);
        wrap_svm(made);
        wrap_kernel_arguments(made);
        return made;
    }();
    return table;
}

/// Without those that name no object, and so could only answer for the first loader.
const Table &object_wrappers() {
    static const Table table = [] {
        Table made = wrappers();
        made.clGetPlatformIDs = nullptr;
        made.clGetExtensionFunctionAddress = nullptr;
        return made;
    }();
    return table;
}

/// The bytes of the driver's table that surely exist. It ends where its version of OpenCL does.
std::size_t table_size(cl_platform_id platform) {
    const std::string version =
        detail::query_text(table_of(platform).clGetPlatformInfo, platform, CL_PLATFORM_VERSION);
    if (version >= "OpenCL 3.0") {
        return offsetof(Table, clSetContextDestructorCallback) + sizeof(void *);
    }
    if (version >= "OpenCL 2.1") {
        return offsetof(Table, clSetProgramReleaseCallback);
    }
    if (version >= "OpenCL 2.0") {
        return offsetof(Table, clGetKernelSubGroupInfoKHR);
    }
    if (version >= "OpenCL 1.2") {
        return offsetof(Table, clGetDeviceIDsFromD3D11KHR);
    }
    return version >= "OpenCL 1.1" ? offsetof(Table, clCreateSubDevicesEXT) : 0;
}

void attach(cl_platform_id platform) {
    Table &table = table_of(platform);
    const Attached *same_table = nullptr;
    std::atomic<Attached *> *end = &first_attached;
    for (Attached *one = *end; one != nullptr; end = &one->later, one = *end) {
        if (one->platform == platform) {
            return;
        }
        same_table = one->table == &table ? one : same_table;
    }
    if (same_table != nullptr) {
        *end = new Attached{platform, &table, same_table->original};
        return;
    }
    const std::size_t size = table_size(platform);
    if (size == 0) {
        warn_unscheduled("a driver older than OpenCL 1.1");
        return;
    }
    auto *attached = new Attached{platform, &table};
    std::memcpy(&attached->original, &table, size);
    *end = attached;

    auto *entries = reinterpret_cast<void **>(&table);
    const auto *ours = reinterpret_cast<void *const *>(&object_wrappers());
    for (std::size_t i = 0; i < size / sizeof(void *); ++i) {
        if (ours[i] != nullptr && entries[i] != nullptr && !replace_entry(&entries[i], ours[i])) {
            warn_unscheduled(
                "an OpenCL loader without layers, and a driver that is write-protected");
        }
    }
}

} // namespace

const Table &attach_to_loader(const Table &below, std::size_t entries) {
    const std::lock_guard lock(attaching);
    if (first_loader != nullptr) {
        return object_wrappers();
    }
    static Table copy;
    std::memcpy(&copy, &below, std::min(entries * sizeof(void *), sizeof copy));
    first_loader = &copy;
    return wrappers();
}

void attach_to_drivers(const std::vector<cl_platform_id> &platforms) {
    const std::lock_guard lock(attaching);
    std::ranges::for_each(platforms, attach);
}

bool replace_entry(void *entry, void *function) {
    const auto page_size = static_cast<std::uintptr_t>(getpagesize());
    char *page = static_cast<char *>(entry) - reinterpret_cast<std::uintptr_t>(entry) % page_size;
    // The dynamic linker protects only the pages that end within this segment.
    const bool constant = std::ranges::any_of(segments_of(entry, PT_GNU_RELRO), [&](auto segment) {
        return page + page_size > segment.data() &&
               page + page_size <= segment.data() + segment.size();
    });
    static std::mutex writing; // or another thread could protect the page before the store
    const std::lock_guard lock(writing);
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) {
        return false;
    }
    __atomic_store_n(static_cast<void **>(entry), function, __ATOMIC_RELEASE);
    if (constant) {
        mprotect(page, page_size, PROT_READ);
    }
    return true;
}

} // namespace hetsched::intercept::opencl
