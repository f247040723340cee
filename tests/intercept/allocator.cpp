// SPDX-License-Identifier: MIT
// An OpenCL program that takes steps, WORD or WORD:NUMBER, and prints "WORD STATUS" for each that
// fails. An allocation's number is its size in KiB, and a command's is its device. Steps act on the
// latest object. At first the context has only the first device.
#include "support/plain_opencl.hpp"

#include <CL/cl_ext.h>

#include <sys/wait.h>

#include <array>
#include <functional>
#include <map>
#include <string>

namespace {

using plain::must;

constexpr cl_image_format rgba{CL_RGBA, CL_UNSIGNED_INT8};
constexpr cl_uint pattern = 7;

struct Made {
    cl_mem object = nullptr;
    void *pointer = nullptr;
    std::function<cl_int()> free{};
};

cl_platform_id platform;
std::vector<cl_device_id> devices;
cl_context context;
std::vector<cl_command_queue> queues;
std::vector<Made> made;
cl_event hold;
cl_int status;

template <typename Function> Function *extension(const char *name) {
    return reinterpret_cast<Function *>(clGetExtensionFunctionAddressForPlatform(platform, name));
}
#define EXTENSION(name) extension<decltype(name)>(#name)

void use_devices(const std::vector<cl_device_id> &chosen) {
    context = clCreateContext(nullptr, chosen.size(), chosen.data(), nullptr, nullptr, &status);
    must(status);
    queues.clear();
    for (cl_device_id device : chosen) {
        queues.push_back(clCreateCommandQueue(context, device, 0, nullptr));
    }
}

cl_int keep(cl_mem object) {
    if (object != nullptr) {
        made.push_back({object, nullptr, [=] { return clReleaseMemObject(object); }});
    }
    return status;
}

template <typename Free> cl_int keep(void *pointer, Free free) {
    if (pointer != nullptr) {
        made.push_back({nullptr, pointer, [=] { return free(context, pointer), CL_SUCCESS; }});
    }
    return pointer != nullptr ? CL_SUCCESS : 1;
}

void *host_memory(std::size_t size) {
    return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

cl_int buffer(std::size_t size, cl_mem_flags flags = 0, void *host = nullptr) {
    return keep(clCreateBuffer(context, flags, size, host, &status));
}

cl_int image(cl_mem_object_type type, std::size_t width, std::size_t height, std::size_t depth = 0,
             std::size_t layers = 0, cl_mem from = nullptr) {
    const cl_image_desc shape{type, width, height, depth, layers, 0, 0, 0, 0, {from}};
    return keep(clCreateImage(context, 0, &rgba, &shape, nullptr, &status));
}

cl_ulong device_size(std::size_t device, cl_device_info what) {
    cl_ulong size = 0;
    must(clGetDeviceInfo(devices.at(device), what, sizeof size, &size, nullptr));
    return size;
}

/// What a limit has left is the largest buffer that can be made.
cl_int print_counted(std::size_t device) {
    cl_context alone = clCreateContext(nullptr, 1, &devices.at(device), nullptr, nullptr, nullptr);
    const cl_ulong limit = device_size(device, CL_DEVICE_GLOBAL_MEM_SIZE);
    cl_ulong fits = 0;
    for (cl_ulong refused = limit + 1; refused - fits > 1;) {
        const cl_ulong size = (fits + refused) / 2;
        cl_mem object = clCreateBuffer(alone, 0, size, nullptr, nullptr);
        (object != nullptr ? fits : refused) = size;
        must(object != nullptr ? clReleaseMemObject(object) : CL_SUCCESS);
    }
    return std::printf("%.10g\n", static_cast<double>(limit - fits) / 1024), CL_SUCCESS;
}

cl_int launch(std::size_t device, const std::function<void(cl_kernel &)> &prepare) {
    const char *source = "kernel void set(global int *value) { *value = 1; }";
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    must(clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr));
    cl_kernel kernel = clCreateKernel(program, "set", nullptr);
    prepare(kernel);
    const std::size_t one = 1;
    return clEnqueueNDRangeKernel(queues.at(device), kernel, 1, nullptr, &one, nullptr, 0, nullptr,
                                  nullptr);
}

void set_argument(cl_kernel &kernel) {
    const Made &last = made.back();
    must(last.object != nullptr
             ? clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<const void *>(&last.object))
             : clSetKernelArgSVMPointer(kernel, 0, static_cast<char *>(last.pointer) + 64));
}

cl_int free_in_queue(void (*function)(cl_command_queue, cl_uint, void **, void *)) {
    void *pointer = made.back().pointer;
    made.pop_back();
    return clEnqueueSVMFree(queues[0], 1, &pointer, function, nullptr, 0, nullptr, nullptr);
}

cl_int print_errors(std::size_t size) {
    std::array<cl_int, 6> errors{};
    const cl_image_format unknown{CL_RGBA, 1};
    clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, size, nullptr, errors.data());
    clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, nullptr, &errors[1]);
    clCreateBuffer(context, 0, 0, nullptr, &errors[2]);
    clCreateBuffer(context, 0, SIZE_MAX, nullptr, &errors[3]);
    clCreateBuffer(nullptr, 0, size, nullptr, &errors[4]);
    clCreateImage2D(context, 0, &unknown, 4096, size / 4096, 0, nullptr, &errors[5]);
    for (const cl_int error : errors) {
        std::printf("%d\n", error);
    }
    return image(CL_MEM_OBJECT_IMAGE2D, 1 << 24, 1);
}

using Steps = std::map<std::string, std::function<cl_int(std::size_t)>>;

/// Each takes a size in bytes.
Steps allocations() {
    using BufferNv = cl_mem(cl_context, cl_mem_flags, cl_bitfield, std::size_t, void *, cl_int *);
    const auto nv = [](cl_bitfield location, std::size_t n) {
        return keep(
            extension<BufferNv>("clCreateBufferNV")(context, 0, location, n, nullptr, &status));
    };
    using N = std::size_t;
    return {
        {"buffer", [](N n) { return buffer(n); }},
        {"copied", [](N n) { return buffer(n, CL_MEM_COPY_HOST_PTR, host_memory(n)); }},
        {"pinned", [](N n) { return buffer(n, CL_MEM_ALLOC_HOST_PTR); }},
        {"own", [](N n) { return buffer(n, CL_MEM_USE_HOST_PTR, host_memory(n)); }},
        {"properties",
         [](N n) {
             return keep(clCreateBufferWithProperties(context, nullptr, 0, n, nullptr, &status));
         }},
        {"imported",
         [](N n) {
             const std::array<cl_mem_properties, 6> file{0x2051, 1, 0, 0x2060, 9, 0};
             return keep(
                 clCreateBufferWithProperties(context, file.data(), 0, n, nullptr, &status));
         }},
        {"image", [](N n) { return image(CL_MEM_OBJECT_IMAGE2D, 256, n / 1024); }},
        {"narrow", [](N n) { return image(CL_MEM_OBJECT_IMAGE2D, 32, n / 128); }},
        {"solid", [](N n) { return image(CL_MEM_OBJECT_IMAGE3D, 16, 16, n / 1024); }},
        {"rows", [](N n) { return image(CL_MEM_OBJECT_IMAGE1D_ARRAY, 1024, 0, 0, n / 4096); }},
        {"layers", [](N n) { return image(CL_MEM_OBJECT_IMAGE2D_ARRAY, 32, 32, 0, n / 4096); }},
        {"image2d",
         [](N n) {
             return keep(clCreateImage2D(context, 0, &rgba, 256, n / 1024, 0, nullptr, &status));
         }},
        {"image3d",
         [](N n) {
             return keep(
                 clCreateImage3D(context, 0, &rgba, 32, 32, n / 4096, 0, 0, nullptr, &status));
         }},
        {"image-properties",
         [](N n) {
             const cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 256, n / 1024, 0, 0, 0, 0, 0, 0, {}};
             return keep(
                 clCreateImageWithProperties(context, nullptr, 0, &rgba, &shape, nullptr, &status));
         }},
        {"pipe", [](N n) { return keep(clCreatePipe(context, 0, 4, n / 4, nullptr, &status)); }},
        {"svm", [](N n) { return keep(clSVMAlloc(context, 0, n, 0), clSVMFree); }},
        {"arm",
         [](N n) {
             return keep(EXTENSION(clSVMAllocARM)(context, 0, n, 0), EXTENSION(clSVMFreeARM));
         }},
        {"usm",
         [](N n) {
             keep(EXTENSION(clDeviceMemAllocINTEL)(context, devices[queues.size() - 1], nullptr, n,
                                                   0, &status),
                  EXTENSION(clMemFreeINTEL));
             return status;
         }},
        {"shared",
         [](N n) {
             keep(EXTENSION(clSharedMemAllocINTEL)(context, nullptr, nullptr, n, 0, &status),
                  EXTENSION(clMemBlockingFreeINTEL));
             return status;
         }},
        {"misaligned",
         [](N n) {
             return EXTENSION(clDeviceMemAllocINTEL)(context, devices[0], nullptr, n, 3, &status),
                    status;
         }},
        {"intel",
         [](N n) {
             return keep(EXTENSION(clCreateBufferWithPropertiesINTEL)(context, nullptr, 0, n,
                                                                      nullptr, &status));
         }},
        {"nv", [=](N n) { return nv(0, n); }},
        {"nv-host", [=](N n) { return nv(1, n); }},
        {"part",
         [](N n) {
             const cl_buffer_region region{0, n};
             return keep(clCreateSubBuffer(made.back().object, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                           &region, &status));
         }},
        {"as-image",
         [](N n) {
             return image(CL_MEM_OBJECT_IMAGE1D_BUFFER, n / 4, 0, 0, 0, made.back().object);
         }},
        {"as-buffer", [](N n) { return buffer(n, CL_MEM_USE_HOST_PTR, made.back().pointer); }},
        {"errors", print_errors}};
}

Steps commands() {
    using N = std::size_t;
    return {{"launch", [](N n) { return launch(n, set_argument); }},
            {"launch-clone",
             [](N n) {
                 return launch(n, [](cl_kernel &kernel) {
                     set_argument(kernel);
                     kernel = clCloneKernel(kernel, nullptr);
                 });
             }},
            {"launch-indirect",
             [](N n) {
                 return launch(n, [](cl_kernel &kernel) {
                     must(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof(void *),
                                              static_cast<void *>(&made.back().pointer)));
                 });
             }},
            {"launch-bare", [](N n) { return launch(n, [](cl_kernel &) {}); }},
            {"fill",
             [](N n) {
                 return clEnqueueFillBuffer(queues.at(n), made.back().object, &pattern, 4, 0, 4, 0,
                                            nullptr, nullptr);
             }},
            {"fill-usm",
             [](N n) {
                 return EXTENSION(clEnqueueMemFillINTEL)(queues.at(n), made.back().pointer,
                                                         &pattern, 4, 4, 0, nullptr, nullptr);
             }},
            {"migrate",
             [](N n) {
                 return clEnqueueMigrateMemObjects(queues.at(n), 1, &made.back().object, 0, 0,
                                                   nullptr, nullptr);
             }},
            {"map",
             [](N n) {
                 return clEnqueueMapBuffer(queues.at(n), made.back().object, CL_TRUE, CL_MAP_READ,
                                           0, 4, 0, nullptr, nullptr, &status),
                        status;
             }},
            {"slow",
             [](N n) {
                 return clEnqueueNativeKernel(
                     queues.at(n), [](void *) { usleep(300'000); }, nullptr, 0, 0, nullptr, nullptr,
                     0, nullptr, nullptr);
             }},
            {"hold",
             [](N n) {
                 hold = clCreateUserEvent(context, nullptr);
                 return clEnqueueBarrierWithWaitList(queues.at(n), 1, &hold, nullptr);
             }},
            {"go", [](N) { return clSetUserEventStatus(hold, CL_COMPLETE); }},
            {"finish", [](N n) { return clFinish(queues.at(n)); }},
            {"enqueue-free", [](N) { return free_in_queue(nullptr); }},
            {"enqueue-own-free", [](N) {
                 return free_in_queue(
                     [](auto, auto, void **list, auto) { clSVMFree(context, list[0]); });
             }}};
}

Steps others() {
    using N = std::size_t;
    return {{"counted", print_counted},
            {"sizes",
             [](N n) {
                 std::array<std::size_t, 2> free{};
                 clGetDeviceInfo(devices.at(n), CL_DEVICE_GLOBAL_FREE_MEMORY_AMD, sizeof free,
                                 &free, nullptr);
                 std::printf("%lu %lu %zu %zu\n", device_size(n, CL_DEVICE_GLOBAL_MEM_SIZE) >> 10,
                             device_size(n, CL_DEVICE_MAX_MEM_ALLOC_SIZE) >> 10, free[0], free[1]);
                 return CL_SUCCESS;
             }},
            {"retain",
             [](N) { return made.push_back(made.back()), clRetainMemObject(made.back().object); }},
            {"free",
             [](N older) {
                 const auto one = made.end() - 1 - static_cast<long>(older);
                 const cl_int result = one->free();
                 made.erase(one);
                 return result;
             }},
            {"all-devices", [](N) { return use_devices(devices), CL_SUCCESS; }},
            {"sub-devices",
             [](N) {
                 const std::array<cl_device_partition_property, 3> each{CL_DEVICE_PARTITION_EQUALLY,
                                                                        1, 0};
                 std::vector<cl_device_id> parts(2);
                 must(clCreateSubDevices(devices[0], each.data(), 2, parts.data(), nullptr));
                 return use_devices(parts), CL_SUCCESS;
             }},
            {"end-context", [](N) { return clReleaseContext(context); }},
            {"fork",
             [](N) { // the child takes the remaining steps, and then the parent
                 int result = 0;
                 return fork() == 0 ? CL_SUCCESS : (wait(&result), result);
             }},
            {"pause", [](N n) { // until the test makes a file of that name
                 std::printf("pause%zu\n", n);
                 const std::string path = getenv("STEPS") + ("/pause" + std::to_string(n));
                 while (access(path.c_str(), F_OK) != 0) {
                     usleep(1000);
                 }
                 return CL_SUCCESS;
             }}};
}

} // namespace

int main(int argc, char **argv) {
    setvbuf(stdout, nullptr, _IOLBF, 0);
    cl_uint count = 0;
    devices.resize(2);
    must(clGetPlatformIDs(1, &platform, nullptr));
    must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices.data(), &count));
    devices.resize(count);
    use_devices({devices[0]});

    const Steps sized = allocations();
    Steps steps = commands();
    steps.merge(others());
    for (const std::string step : std::vector(argv + 1, argv + argc)) {
        const std::size_t colon = step.find(':');
        const std::string word = step.substr(0, colon);
        const std::size_t number =
            colon != std::string::npos ? std::stoul(step.substr(colon + 1)) : 0;
        if (const cl_int result =
                sized.contains(word) ? sized.at(word)(number << 10) : steps.at(word)(number)) {
            std::printf("%s %d\n", word.c_str(), result);
        }
    }
}
