// SPDX-License-Identifier: MIT
#include "runtime/opencl/status.hpp"

namespace hetsched::detail {
namespace {

struct KnownStatus {
    cl_int code;
    const char *name;
    const char *remedy;
};

constexpr const char *use_less_memory =
    "use less memory, or declare it with Options::memory() so that tasks take turns";
constexpr const char *match_arguments = "pass the types that the kernel declares";
constexpr const char *match_sizes =
    "use a local size that divides the global size and that the device allows, or none";
constexpr const char *check_driver = "check the device and its driver";

#define STATUS(code, remedy)                                                                       \
    KnownStatus {                                                                                  \
        code, #code, remedy                                                                        \
    }
constexpr KnownStatus known_statuses[] = {
    STATUS(CL_DEVICE_NOT_AVAILABLE, check_driver),
    STATUS(CL_COMPILER_NOT_AVAILABLE, "install the driver's compiler"),
    STATUS(CL_MEM_OBJECT_ALLOCATION_FAILURE, use_less_memory),
    STATUS(CL_OUT_OF_RESOURCES, "check the kernel's indices, or use less memory"),
    STATUS(CL_OUT_OF_HOST_MEMORY, use_less_memory),
    STATUS(CL_BUILD_PROGRAM_FAILURE, "correct the source"),
    STATUS(CL_INVALID_BINARY, "build the binary for this device"),
    STATUS(CL_INVALID_BUILD_OPTIONS, "correct the compiler options"),
    STATUS(CL_INVALID_VALUE, "check the call's arguments"),
    STATUS(CL_INVALID_COMMAND_QUEUE, check_driver),
    STATUS(CL_INVALID_MEM_OBJECT, match_arguments),
    STATUS(CL_INVALID_KERNEL_NAME, "name a kernel of the task's source"),
    STATUS(CL_INVALID_ARG_VALUE, match_arguments),
    STATUS(CL_INVALID_ARG_SIZE, match_arguments),
    STATUS(CL_INVALID_KERNEL_ARGS, match_arguments),
    STATUS(CL_INVALID_WORK_GROUP_SIZE, match_sizes),
    STATUS(CL_INVALID_WORK_ITEM_SIZE, match_sizes),
    STATUS(CL_INVALID_GLOBAL_WORK_SIZE, "launch fewer work-items at a time"),
    STATUS(CL_INVALID_BUFFER_SIZE, "the device allows no buffer that large, so split it"),
};
#undef STATUS

} // namespace

std::string explain_opencl(cl_int status) {
    for (const KnownStatus &known : known_statuses) {
        if (known.code == status) {
            return std::string(known.name) + "; " + known.remedy;
        }
    }
    return "error " + std::to_string(status) + "; " + check_driver;
}

} // namespace hetsched::detail
