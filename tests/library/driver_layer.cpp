// SPDX-License-Identifier: MIT
// An OpenCL layer that gives PoCL the habits of other drivers, as these variables ask:
//   LAYER_TAKES_SIGNALS  a function that installs a one-shot handler, and then receives SIGTERM
//   LAYER_BUILD_STATUS   what every build returns
//   LAYER_BUILD_LOG      and its log
//   LAYER_GPU            the devices are GPUs
// It prints "+" or "-" on standard output as a context is made or released, and "b" as a program is
// made from a binary.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

cl_icd_dispatch below;
cl_icd_dispatch ours;

void swallow(int /*signal*/) {}

void take_signals(const char *function) {
    const char *wanted = std::getenv("LAYER_TAKES_SIGNALS");
    if (wanted != nullptr && std::strcmp(wanted, function) == 0) {
        struct sigaction action {};
        action.sa_handler = swallow;
        action.sa_flags = static_cast<int>(SA_RESETHAND);
        sigaction(SIGTERM, &action, nullptr);
        kill(getpid(), SIGTERM);
    }
}

void print(const char *mark) {
    std::fputs(mark, stdout);
    std::fflush(stdout);
}

void add_habits() {
    ours.clCreateContext = [](auto... arguments) {
        print("+");
        take_signals("clCreateContext");
        return below.clCreateContext(arguments...);
    };
    ours.clReleaseContext = [](cl_context context) {
        print("-");
        return below.clReleaseContext(context);
    };
    ours.clCreateProgramWithBinary = [](auto... arguments) {
        print("b");
        return below.clCreateProgramWithBinary(arguments...);
    };
    ours.clCreateCommandQueue = [](auto... arguments) {
        take_signals("clCreateCommandQueue");
        return below.clCreateCommandQueue(arguments...);
    };
    ours.clEnqueueNDRangeKernel = [](auto... arguments) {
        take_signals("clEnqueueNDRangeKernel");
        return below.clEnqueueNDRangeKernel(arguments...);
    };
    ours.clBuildProgram = [](auto... arguments) {
        take_signals("clBuildProgram");
        const char *status = std::getenv("LAYER_BUILD_STATUS");
        return status != nullptr ? std::atoi(status) : below.clBuildProgram(arguments...);
    };
    ours.clGetProgramBuildInfo = [](cl_program program, cl_device_id device,
                                    cl_program_build_info what, size_t room, void *to,
                                    size_t *size) {
        const char *log = std::getenv("LAYER_BUILD_LOG");
        if (log == nullptr) {
            return below.clGetProgramBuildInfo(program, device, what, room, to, size);
        }
        const int length = std::snprintf(static_cast<char *>(to), room, "%s", log);
        if (size != nullptr) {
            *size = length + 1;
        }
        return CL_SUCCESS;
    };
    ours.clGetDeviceInfo = [](cl_device_id device, cl_device_info what, size_t room, void *to,
                              size_t *size) {
        const cl_int status = below.clGetDeviceInfo(device, what, room, to, size);
        if (to != nullptr && what == CL_DEVICE_TYPE && std::getenv("LAYER_GPU") != nullptr) {
            *static_cast<cl_device_type *>(to) = CL_DEVICE_TYPE_GPU;
        }
        return status;
    };
}

} // namespace

extern "C" {

[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info /*param_name*/,
                                                     size_t /*param_value_size*/, void *param_value,
                                                     size_t * /*param_value_size_ret*/) {
    *static_cast<cl_layer_api_version *>(param_value) = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint num_entries,
                                                  const cl_icd_dispatch *target_dispatch,
                                                  cl_uint *num_entries_ret,
                                                  const cl_icd_dispatch **layer_dispatch_ret) {
    *num_entries_ret = std::min<cl_uint>(num_entries, sizeof below / sizeof(void *));
    std::memcpy(&below, target_dispatch, *num_entries_ret * sizeof(void *));
    ours = below;
    add_habits();
    *layer_dispatch_ret = &ours;
    return CL_SUCCESS;
}
}
