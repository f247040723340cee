// SPDX-License-Identifier: MIT
// An OpenCL 3.0 driver for two cards with memory of their own, which does what PoCL does not. It
// has pipes and vendors' allocators, pads images' rows, and destroys released objects only in
// clFinish. While a process has the file CARD_LOCK locked, commands find no memory. Commands do
// nothing else.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace {

constexpr cl_ulong card_size = 1 << 30;

cl_icd_dispatch table;

struct Object {
    const cl_icd_dispatch *dispatch = &table;
    std::vector<cl_device_id> devices{};
    cl_context context = nullptr;
    std::size_t size = 0;
    void (*notify)(cl_mem, void *) = nullptr;
    void (*notify_context)(cl_context, void *) = nullptr;
    void *data = nullptr;
};

Object platform;
Object event;
std::array<Object, 2> cards;
std::vector<Object *> released;

Object &of(void *handle) {
    return *static_cast<Object *>(handle);
}

template <typename Handle> Handle as(Object &object) {
    return reinterpret_cast<Handle>(&object);
}

template <typename Handle> Handle make(const Object &object, cl_int *status, cl_int error = 0) {
    if (status != nullptr) {
        *status = error;
    }
    return error == CL_SUCCESS ? as<Handle>(*new Object(object)) : nullptr;
}

cl_int copy(const void *value, std::size_t bytes, std::size_t room, void *out, std::size_t *size) {
    if (out != nullptr) {
        if (room < bytes) {
            return CL_INVALID_VALUE;
        }
        std::memcpy(out, value, bytes);
    }
    if (size != nullptr) {
        *size = bytes;
    }
    return CL_SUCCESS;
}

template <typename Handle>
cl_int get_info(Handle handle, cl_uint what, std::size_t room, void *out, std::size_t *size) {
    const auto answer = [&](const auto &value) {
        // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles
        return copy(static_cast<const void *>(&value), sizeof value, room, out, size);
    };
    const Object &object = of(handle);
    switch (what) {
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_ICD_SUFFIX_KHR:
        return answer("Card");
    case CL_PLATFORM_VERSION:
        return answer("OpenCL 3.0");
    case CL_PLATFORM_EXTENSIONS:
        return answer("cl_khr_icd");
    case CL_DEVICE_PLATFORM:
        return answer(&platform);
    case CL_DEVICE_AVAILABLE:
        return answer(cl_bool{CL_TRUE});
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return answer(0);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return answer(card_size);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return answer(card_size / 4);
    case CL_DEVICE_GLOBAL_FREE_MEMORY_AMD:
        return answer(std::array<std::size_t, 2>{card_size >> 10, card_size >> 11});
    case CL_CONTEXT_DEVICES:
        return copy(static_cast<const void *>(object.devices.data()),
                    object.devices.size() * sizeof(cl_device_id), room, out, size);
    case CL_QUEUE_DEVICE:
        return answer(object.devices[0]);
    case CL_QUEUE_CONTEXT:
        return answer(object.context);
    case CL_MEM_SIZE:
        return answer(object.size);
    default:
        return CL_INVALID_VALUE;
    }
}

template <typename Handle>
cl_int list(Object *first, cl_uint length, cl_uint room, Handle *out, cl_uint *count) {
    for (cl_uint i = 0; i < length && i < room; ++i) {
        out[i] = as<Handle>(first[i]);
    }
    if (count != nullptr) {
        *count = length;
    }
    return CL_SUCCESS;
}

cl_int list_platforms(cl_uint room, cl_platform_id *out, cl_uint *count) {
    return list(&platform, 1, room, out, count);
}

cl_int error_for(std::size_t size) {
    return size == 0 || size > card_size / 4 ? CL_INVALID_BUFFER_SIZE : CL_SUCCESS;
}

cl_mem make_object(std::size_t size, cl_int *status) {
    return make<cl_mem>({.size = size}, status, error_for(size));
}

void *make_pointer(std::size_t size, cl_uint alignment, cl_int *status = nullptr) {
    const cl_int error = alignment == 3 ? CL_INVALID_VALUE : error_for(size);
    if (status != nullptr) {
        *status = error;
    }
    return error == CL_SUCCESS ? mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                               : nullptr;
}

cl_int enqueue(cl_event *made) {
    const char *path = std::getenv("CARD_LOCK");
    const int file = path != nullptr ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    const bool full = file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0;
    close(file);
    return full ? CL_MEM_OBJECT_ALLOCATION_FAILURE
                : list(&event, 1, made != nullptr, made, nullptr);
}

constexpr auto succeed = [](auto...) { return CL_SUCCESS; };
constexpr auto command = [](auto... args) {
    return enqueue(std::get<sizeof...(args) - 1>(std::tuple(args...)));
};

void *usm_alloc(cl_context /*context*/, cl_device_id /*device*/, const void * /*properties*/,
                std::size_t size, cl_uint alignment, cl_int *status) {
    return make_pointer(size, alignment, status);
}

cl_int usm_free(cl_context /*context*/, void * /*pointer*/) {
    return CL_SUCCESS;
}

void *find(const char *name) {
    const auto address = [](auto *function) { return reinterpret_cast<void *>(function); };
    static const std::map<std::string, void *> functions{
        // before the layer changes the table
        {"clIcdGetPlatformIDsKHR", address(list_platforms)},
        {"clGetPlatformInfo", address(table.clGetPlatformInfo)},
        {"clDeviceMemAllocINTEL", address(usm_alloc)},
        {"clSharedMemAllocINTEL", address(usm_alloc)},
        {"clMemFreeINTEL", address(usm_free)},
        {"clMemBlockingFreeINTEL", address(usm_free)},
        {"clEnqueueMemFillINTEL", address(table.clEnqueueSVMMemFill)},
        {"clCreateBufferWithPropertiesINTEL", address(table.clCreateBufferWithProperties)},
        {"clSVMAllocARM", address(table.clSVMAlloc)},
        {"clSVMFreeARM", address(table.clSVMFree)},
        {"clCreateBufferNV",
         address(+[](cl_context, cl_mem_flags, cl_bitfield, std::size_t size, void *,
                     cl_int *status) { return make_object(size, status); })}};
    const auto found = functions.find(name);
    return found != functions.end() ? found->second : nullptr;
}

void fill_objects() {
    table.clCreateBuffer = [](auto, auto, auto size, auto, auto status) {
        return make_object(size, status);
    };
    table.clCreateBufferWithProperties = [](auto, auto, auto, auto size, auto, auto status) {
        return make_object(size, status);
    };
    table.clCreateImage = [](auto, auto, auto, auto image, auto, auto status) {
        return make_object((4 * image->image_width + 255) / 256 * 256 * image->image_height,
                           status);
    };
    table.clCreatePipe = [](auto, auto, auto packet, auto packets, auto, auto status) {
        return make_object(std::size_t{packet} * packets, status);
    };
    table.clGetMemObjectInfo = get_info;
    table.clSetMemObjectDestructorCallback = [](auto object, auto notify, auto data) {
        of(object).notify = notify;
        of(object).data = data;
        return CL_SUCCESS;
    };
    table.clReleaseMemObject = [](auto object) {
        released.push_back(&of(object));
        return CL_SUCCESS;
    };
    table.clFinish = [](auto) {
        for (Object *object : released) {
            if (object->notify != nullptr) {
                object->notify(as<cl_mem>(*object), object->data);
            }
            delete object;
        }
        released.clear();
        return CL_SUCCESS;
    };
    table.clSVMAlloc = [](auto, auto, auto size, auto alignment) {
        return make_pointer(size, alignment);
    };
    table.clSVMFree = [](auto...) {};
}

[[maybe_unused]] const bool filled = [] {
    table.clGetPlatformInfo = get_info;
    table.clGetDeviceInfo = get_info;
    table.clGetContextInfo = get_info;
    table.clGetCommandQueueInfo = get_info;
    table.clGetEventInfo = get_info;
    table.clGetKernelInfo = get_info;
    table.clGetExtensionFunctionAddressForPlatform = [](auto, auto name) { return find(name); };
    table.clGetDeviceIDs = [](auto, auto, auto... rest) { return list(cards.data(), 2, rest...); };
    table.clCreateContext = [](auto, auto count, auto devices, auto, auto, auto status) {
        return make<cl_context>({.devices = {devices, devices + count}}, status);
    };
    table.clSetContextDestructorCallback = [](auto context, auto notify, auto data) {
        of(context).notify_context = notify;
        of(context).data = data;
        return CL_SUCCESS;
    };
    table.clReleaseContext = [](auto context) {
        if (of(context).notify_context != nullptr) {
            of(context).notify_context(context, of(context).data);
        }
        return CL_SUCCESS;
    };
    table.clCreateCommandQueue = [](auto context, auto device, auto, auto status) {
        return make<cl_command_queue>({.devices = {device}, .context = context}, status);
    };
    table.clCreateProgramWithSource = [](auto, auto, auto, auto, auto status) {
        return make<cl_program>({}, status);
    };
    table.clCreateKernel = [](auto, auto, auto status) { return make<cl_kernel>({}, status); };
    table.clCloneKernel = [](auto, auto status) { return make<cl_kernel>({}, status); };
    table.clBuildProgram = succeed;
    table.clSetKernelArg = succeed;
    table.clSetKernelArgSVMPointer = succeed;
    table.clSetKernelExecInfo = succeed;
    table.clRetainCommandQueue = succeed;
    table.clReleaseCommandQueue = succeed;
    table.clReleaseEvent = succeed;
    table.clFlush = succeed;
    table.clSetEventCallback = [](auto done, auto when, auto call, auto data) {
        call(done, when, data);
        return CL_SUCCESS;
    };
    table.clEnqueueMarker = [](auto, auto made) { return list(&event, 1, 1, made, nullptr); };
    table.clEnqueueNDRangeKernel = command;
    table.clEnqueueFillBuffer = command;
    table.clEnqueueSVMMemFill = command;
    table.clEnqueueMigrateMemObjects = command;
    table.clEnqueueMapBuffer = [](auto, auto, auto, auto, auto, auto, auto, auto, auto made,
                                  auto status) -> void * {
        return (*status = enqueue(made)) == CL_SUCCESS ? &event : nullptr;
    };
    fill_objects();
    return true;
}();

} // namespace

extern "C" [[gnu::visibility("default")]] void *clGetExtensionFunctionAddress(const char *name) {
    return find(name);
}
