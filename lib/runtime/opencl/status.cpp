// SPDX-License-Identifier: MIT
#include "runtime/opencl/status.hpp"

namespace hetsched::detail {
namespace {

struct Status {
    cl_int code;
    const char *name;
    const char *remedy;
};

constexpr const char *less_memory =
    "use less memory, or declare it with Options::memory() so that tasks take turns";
constexpr const char *arguments = "pass the types that the kernel declares";
constexpr const char *sizes =
    "use a local size that divides the global size and that the device allows, or none";
constexpr const char *driver = "check the device and its driver";

#define STATUS(code, remedy)                                                                       \
    Status {                                                                                       \
        code, #code, remedy                                                                        \
    }
constexpr Status statuses[] = {
    STATUS(CL_DEVICE_NOT_AVAILABLE, driver),
    STATUS(CL_COMPILER_NOT_AVAILABLE, "install the driver's compiler"),
    STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE, less_memory),
    STATUS(CL_OUT_OF_RESOURCES, "check the kernel's indices, or use less memory"),
    STATUS(CL_OUT_OF_HOST_MEMORY, less_memory),
    STATUS(CL_BUILD_PROGRAM_FAILURE, "correct the source"),
    STATUS(CL_INVALID_BINARY, "build the binary for this device"),
    STATUS(CL_INVALID_BUILD_OPTIONS, "correct the compiler options"),
    STATUS(CL_INVALID_VALUE, "check the call's arguments"),
    STATUS(CL_INVALID_COMMAND_QUEUE, driver),
    STATUS(CL_INVALID_MEM_OBJECT, arguments),
    STATUS(CL_INVALID_KERNEL_NAME, "name a kernel of the task's source"),
    STATUS(CL_INVALID_ARG_VALUE, arguments),
    STATUS(CL_INVALID_ARG_SIZE, arguments),
    STATUS(CL_INVALID_KERNEL_ARGS, arguments),
    STATUS(CL_INVALID_WORK_GROUP_SIZE, sizes),
    STATUS(CL_INVALID_WORK_ITEM_SIZE, sizes),
    STATUS(CL_INVALID_GLOBAL_WORK_SIZE, "launch fewer work-items at a time"),
    STATUS(CL_INVALID_BUFFER_SIZE, "the device allows no buffer that large, so split it"),
};
#undef STATUS

} // namespace

std::string explain_opencl(cl_int status) {
    for (const Status &known : statuses) {
        if (known.code == status) {
            return std::string(known.name) + "; " + known.remedy;
        }
    }
    return "error " + std::to_string(status) + "; " + driver;
}

} // namespace hetsched::detail
