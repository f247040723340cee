// SPDX-License-Identifier: MIT
// Prints the device that each usual way of taking "the first one" gives, and then the number of
// devices. It runs a kernel on the first of them. With an argument, it prints each device's
// identity and name instead.
#include "devices/hardware.hpp"
#include "devices/opencl_loader.hpp"

#include <array>
#include <cstdio>

namespace {

void print_name(cl_device_id device) {
    std::array<char, 256> name{};
    clGetDeviceInfo(device, CL_DEVICE_NAME, name.size(), name.data(), nullptr);
    std::puts(name.data());
}

cl_device_id first_listed(cl_platform_id platform, cl_device_type type) {
    cl_device_id device = nullptr;
    clGetDeviceIDs(platform, type, 1, &device, nullptr);
    return device;
}

cl_device_id first_in_context(const cl_context_properties *properties, cl_device_type type) {
    cl_context context = clCreateContextFromType(properties, type, nullptr, nullptr, nullptr);
    std::array<cl_device_id, 8> devices{};
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices.data(), nullptr);
    clReleaseContext(context);
    return devices[0];
}

bool run_kernel(cl_device_id device) {
    const char *source = "kernel void nothing() {}";
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    clBuildProgram(program, 0, nullptr, nullptr, nullptr, nullptr);
    cl_kernel kernel = clCreateKernel(program, "nothing", nullptr);
    const std::size_t items = 1;
    return clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr,
                                  nullptr) == CL_SUCCESS &&
           clFinish(queue) == CL_SUCCESS;
}

} // namespace

int main(int argc, char ** /*argv*/) {
    if (argc > 1) {
        for (const auto &device : hetsched::detail::local_hardware()) {
            std::printf("%s ", device.position.c_str());
            print_name(device.opencl);
        }
        return 0;
    }

    cl_platform_id platform = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    const std::array<cl_context_properties, 3> on_platform{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
    print_name(first_listed(platform, CL_DEVICE_TYPE_ALL));
    print_name(first_listed(platform, CL_DEVICE_TYPE_DEFAULT));
    print_name(first_listed(nullptr, CL_DEVICE_TYPE_CPU));
    print_name(first_in_context(on_platform.data(), CL_DEVICE_TYPE_CPU));
    print_name(first_in_context(nullptr, CL_DEVICE_TYPE_DEFAULT));

    std::array<cl_platform_id, 8> platforms{};
    cl_uint platform_count = 0;
    cl_uint total = 0;
    clGetPlatformIDs(platforms.size(), platforms.data(), &platform_count);
    for (cl_uint i = 0, count = 0; i < platform_count; ++i, total += count) {
        clGetDeviceIDs(platforms.at(i), CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
    }
    std::printf("%u devices\n", total);
    return run_kernel(first_listed(platform, CL_DEVICE_TYPE_ALL)) ? 0 : 1;
}
