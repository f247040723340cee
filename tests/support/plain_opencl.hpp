// SPDX-License-Identifier: MIT
// Plain OpenCL, for programs that know nothing of hetsched. They exit on any error, and leave most
// objects to the end of the process.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace plain {

using Events = std::vector<cl_event>;

inline void must(cl_int status, const char *file = __builtin_FILE(),
                 unsigned line = __builtin_LINE()) {
    if (status != CL_SUCCESS) {
        std::fprintf(stderr, "%s:%u: status %d\n", file, line, status);
        _exit(3);
    }
}

/// A page of the file that the variable names, or else of private memory.
inline void *shared_page(const char *variable) {
    const char *path = getenv(variable);
    const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
    void *page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE,
                      file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file, 0);
    must(page == MAP_FAILED ? CL_MAP_FAILURE : CL_SUCCESS);
    return page;
}

/// The result of `mix_values` depends on the order of its launches. It also increments `ticks` as
/// it starts and ends. With a driver for the CPU, other processes see that at once, and so can tell
/// when the kernel runs.
inline constexpr const char *source = R"(
kernel void mix_values(global uint *values, volatile global uint *ticks, uint salt, uint rounds) {
    ++*ticks;
    uint x = values[get_global_id(0)];
    for (uint i = 0; i < rounds; ++i)
        x = (x ^ x >> 7) * 2654435761u + salt;
    values[get_global_id(0)] = x;
    ++*ticks;
}
kernel void nothing() {})";

/// An OpenCL context on all devices of the first platform, with `source` built for them.
struct Context {
    cl_platform_id platform = nullptr;
    std::vector<cl_device_id> devices;
    cl_context context = nullptr;
    cl_program program = nullptr;
    void *ticks = shared_page("TICKS");

    Context() {
        cl_uint count = 0;
        must(clGetPlatformIDs(1, &platform, nullptr));
        must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count));
        devices.resize(count);
        must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr));
        build();
    }

    void build() {
        cl_int status = 0;
        context =
            clCreateContext(nullptr, devices.size(), devices.data(), nullptr, nullptr, &status);
        must(status);
        const char *text = source;
        program = clCreateProgramWithSource(context, 1, &text, nullptr, &status);
        must(clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr));
    }

    [[nodiscard]] cl_event user_event() const { return clCreateUserEvent(context, nullptr); }
};

/// A command queue, with a buffer and a kernel of its own.
struct Queue {
    cl_command_queue handle;
    cl_mem values;
    cl_mem ticks;
    cl_kernel kernel;
    std::size_t width;
    cl_uint rounds = 100;

    explicit Queue(const Context &cl, cl_command_queue_properties properties = 0,
                   std::size_t device = 0, std::size_t items = 1)
        : handle(clCreateCommandQueue(cl.context, cl.devices.at(device), properties, nullptr)),
          values(clCreateBuffer(cl.context, CL_MEM_COPY_HOST_PTR, items * sizeof(cl_uint),
                                std::vector<cl_uint>(items, 1).data(), nullptr)),
          ticks(clCreateBuffer(cl.context, CL_MEM_USE_HOST_PTR, sizeof(cl_uint),
                               static_cast<char *>(cl.ticks) + 256 * device, nullptr)),
          kernel(clCreateKernel(cl.program, "mix_values", nullptr)), width(items) {
        must(clSetKernelArg(kernel, 0, sizeof(cl_mem), &values));
        must(clSetKernelArg(kernel, 1, sizeof(cl_mem), &ticks));
    }

    void set_arguments(cl_uint salt) const {
        must(clSetKernelArg(kernel, 2, sizeof salt, &salt));
        must(clSetKernelArg(kernel, 3, sizeof rounds, &rounds));
    }

    void launch(cl_uint salt, const Events &waits = {}, cl_event *event = nullptr) const {
        const std::size_t one = 1;
        set_arguments(salt);
        must(clEnqueueNDRangeKernel(handle, kernel, 1, nullptr, &width, &one, waits.size(),
                                    waits.empty() ? nullptr : waits.data(), event));
    }

    [[nodiscard]] cl_event launch_with_event(cl_uint salt, const Events &waits = {}) const {
        cl_event event = nullptr;
        launch(salt, waits, &event);
        return event;
    }

    void finish() const { must(clFinish(handle)); }

    void print() const {
        cl_uint value = 0;
        finish();
        must(clEnqueueReadBuffer(handle, values, CL_TRUE, 0, sizeof value, &value, 0, nullptr,
                                 nullptr));
        std::printf("%08x\n", value);
    }
};

} // namespace plain
