// SPDX-License-Identifier: MIT
// The OpenCL back end: from a unit to its device.
#include "runtime/opencl/session.hpp"

#include "base/abi.hpp"
#include "devices/hardware.hpp"
#include "runtime/opencl/cache.hpp"
#include "runtime/opencl/status.hpp"

namespace hetsched::detail {
namespace {

bool is_only_a_cpu() {
    return std::ranges::all_of(local_hardware(), [](const Hardware &device) {
        return device.opencl == nullptr || device.type == DeviceType::cpu;
    });
}

const char *why_no_opencl() {
    if (drivers_are_inherited()) {
        return "OpenCL was started before this process forked, and does not survive that; fork "
               "first, or exec";
    }
    if (std::ranges::none_of(local_hardware(),
                             [](const Hardware &device) { return device.opencl != nullptr; })) {
        return "this process finds no OpenCL device; install the ICD loader and a driver (in "
               "Debian: ocl-icd-libopencl1, pocl-opencl-icd)";
    }
    return nullptr;
}

/// The host may know a device by its address alone. A unit with no identity is the first device.
cl_device_id find_opencl_device(std::string_view identity) {
    if (const char *problem = why_no_opencl()) {
        throw Error(Errc::no_unit, problem);
    }
    for (const Hardware &device : local_hardware()) {
        if (device.opencl != nullptr &&
            (identity.empty() || identity == device.identity() || identity == device.pci)) {
            return device.opencl;
        }
    }
    throw Error(Errc::no_unit, "this process finds no OpenCL device " + std::string(identity) +
                                   "; check its permissions, and variables that hide devices");
}

std::unique_ptr<Session> open_opencl(const Definition &task, const hetsched_unit &unit) {
    cl_device_id device = find_opencl_device(text(unit.identity));
    cl_bool compiles = CL_TRUE;
    device_info(device, CL_DEVICE_COMPILER_AVAILABLE, compiles);
    if (compiles == CL_FALSE) {
        throw Error(Errc::no_unit, "it has no compiler; give the task binaries with on_fpga()");
    }
    cl_program program = shared_program(device, task.opencl_source, [&](cl_program fresh) {
        if (task.opencl_warm_up) {
            OpenClSession session(device, fresh);
            task.opencl_warm_up(*static_cast<opencl::Device *>(session.device()));
            session.synchronize();
        }
    });
    return std::make_unique<OpenClSession>(device, program);
}

} // namespace

constinit const Backend opencl_backend{why_no_opencl, is_only_a_cpu, open_opencl};

OpenClSession::OpenClSession(cl_device_id device_id, cl_program compiled)
    : id(device_id), context(shared_context(id)), program(compiled),
      name(query_text(cl.clGetDeviceInfo, id, CL_DEVICE_NAME)) {
    device_info(id, CL_DEVICE_TYPE, type);
    device_info(id, CL_DEVICE_MAX_COMPUTE_UNITS, compute_units);
    cl_int status = CL_SUCCESS;
    queue = cl.clCreateCommandQueue(context, id, 0, &status);
    check_opencl(status, "make a queue on ", name);
}

OpenClSession::~OpenClSession() {
    cl.clFinish(queue);
    cl.clReleaseCommandQueue(queue);
}

void OpenClSession::synchronize() {
    check_opencl(cl.clFinish(queue), "finish the work on ", name);
}

const OpenClSession::Kernel &OpenClSession::kernel(std::string_view kernel_name) {
    if (const auto known = kernels_.find(kernel_name); known != kernels_.end()) {
        return known->second;
    }
    std::string key(kernel_name);
    cl_int status = CL_SUCCESS;
    Kernel made{{cl.clCreateKernel(program, key.c_str(), &status), cl.clReleaseKernel}, 0};
    check_opencl(status, "find kernel ", key);
    check_opencl(cl.clGetKernelInfo(made.handle.get(), CL_KERNEL_NUM_ARGS, sizeof made.arguments,
                                    &made.arguments, nullptr),
                 "describe kernel ", key);
    return kernels_.emplace(std::move(key), std::move(made)).first->second;
}

} // namespace hetsched::detail
