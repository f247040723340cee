// SPDX-License-Identifier: MIT
// An OpenCL layer that makes PoCL's device an FPGA: an accelerator with no compiler, which refuses
// a second program while any process has one. $ACCELERATOR_LOCK names the file that stands for it.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace {

cl_icd_dispatch below;
cl_icd_dispatch ours;
int lock = -1;

cl_int device_info(cl_device_id device, cl_device_info what, size_t room, void *to, size_t *size) {
    const cl_int status = below.clGetDeviceInfo(device, what, room, to, size);
    if (status == CL_SUCCESS && to != nullptr && what == CL_DEVICE_TYPE) {
        *static_cast<cl_device_type *>(to) = CL_DEVICE_TYPE_ACCELERATOR;
    } else if (status == CL_SUCCESS && to != nullptr && what == CL_DEVICE_COMPILER_AVAILABLE) {
        *static_cast<cl_bool *>(to) = CL_FALSE;
    }
    return status;
}

cl_program load(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *sizes,
                const unsigned char **binaries, cl_int *statuses, cl_int *status) {
    const int file = open(std::getenv("ACCELERATOR_LOCK"), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    cl_program program = nullptr;
    *status = CL_DEVICE_NOT_AVAILABLE;
    if (flock(file, LOCK_EX | LOCK_NB) == 0) {
        program = below.clCreateProgramWithBinary(context, count, devices, sizes, binaries,
                                                  statuses, status);
    }
    if (program != nullptr) {
        lock = file;
    } else {
        close(file);
    }
    return program;
}

cl_int release(cl_program program) {
    close(lock);
    lock = -1;
    return below.clReleaseProgram(program);
}

} // namespace

extern "C" {

[[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info param_name,
                                                     size_t param_value_size, void *param_value,
                                                     size_t *param_value_size_ret) {
    if (param_name != CL_LAYER_API_VERSION) {
        return CL_INVALID_VALUE;
    }
    if (param_value != nullptr && param_value_size >= sizeof(cl_layer_api_version)) {
        *static_cast<cl_layer_api_version *>(param_value) = CL_LAYER_API_VERSION_100;
    }
    if (param_value_size_ret != nullptr) {
        *param_value_size_ret = sizeof(cl_layer_api_version);
    }
    return CL_SUCCESS;
}

[[gnu::visibility("default")]] cl_int clInitLayer(cl_uint num_entries,
                                                  const cl_icd_dispatch *target_dispatch,
                                                  cl_uint *num_entries_ret,
                                                  const cl_icd_dispatch **layer_dispatch_ret) {
    *num_entries_ret = std::min<cl_uint>(num_entries, sizeof below / sizeof(void *));
    std::memcpy(&below, target_dispatch, *num_entries_ret * sizeof(void *));
    ours = below;
    ours.clGetDeviceInfo = device_info;
    ours.clCreateProgramWithBinary = load;
    ours.clReleaseProgram = release;
    *layer_dispatch_ret = &ours;
    return CL_SUCCESS;
}
}
