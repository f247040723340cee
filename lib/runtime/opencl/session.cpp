// SPDX-License-Identifier: MIT
// The OpenCL back end: from a unit to its device.
#include "runtime/opencl/session.hpp"

#include "base/abi.hpp"
#include "devices/hardware.hpp"
#include "devices/signal_guard.hpp"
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

/// Whether it has variables in global memory, as OpenCL C 2.0 allows.
bool has_global_variables(cl_program program, cl_device_id device) {
    constexpr cl_program_build_info total_size = 0x1185; // ..._GLOBAL_VARIABLE_TOTAL_SIZE
    std::size_t bytes = 0;
    opencl_loader()->clGetProgramBuildInfo(program, device, total_size, sizeof bytes, &bytes,
                                           nullptr);
    return bytes != 0;
}

/// A task's source on one device. It is compiled at once, but needs a context and a queue only from
/// the time that the run comes to the device.
class SourceSession final : public Session {
  public:
    SourceSession(cl_device_id device, const Definition &task)
        : id_(device), source_(task.opencl_source),
          built_(precompile(device, source_, [&](BuiltProgram &fresh) {
              if (task.opencl_warm_up) {
                  OpenClSession session(device, fresh.program.get(), fresh.context.get());
                  task.opencl_warm_up(*static_cast<opencl::Device *>(session.device()));
                  session.synchronize();
              }
          })) {}

    void *device() override { return session_ ? session_->device() : nullptr; }

    void synchronize() override {
        if (session_) {
            session_->synchronize();
        }
    }

    void set_aside() noexcept override { built_.reset(); }

    void prepare() override {
        try {
            if (!session_) {
                cl_program shared = shared_program(id_, source_, [](cl_program) {});
                if (has_global_variables(shared, id_)) {
                    own_ = build_source(shared_context(id_), id_, source_);
                }
                session_.emplace(id_, own_ ? own_.get() : shared);
            }
        } catch (const Error &error) {
            // The source has compiled before, so it is the device that has failed.
            throw Error(Errc::device, error.what());
        }
    }

  private:
    cl_device_id id_;
    const opencl::Source &source_;
    std::shared_ptr<BuiltProgram> built_;
    ProgramHandle own_{nullptr, nullptr}; ///< so that runs share no variables
    std::optional<OpenClSession> session_;
};

std::unique_ptr<Session> open_opencl(const Definition &task, const hetsched_unit &unit) {
    cl_device_id device = find_opencl_device(text(unit.identity));
    cl_bool compiles = CL_TRUE;
    device_info(device, CL_DEVICE_COMPILER_AVAILABLE, compiles);
    if (compiles == CL_FALSE) {
        throw Error(Errc::no_unit, "it has no compiler; give the task binaries with on_fpga()");
    }
    return std::make_unique<SourceSession>(device, task);
}

} // namespace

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

constinit const Backend opencl_backend{why_no_opencl, is_only_a_cpu, open_opencl};

OpenClSession::OpenClSession(cl_device_id device_id, cl_program compiled, cl_context in)
    : id(device_id), context(in != nullptr ? in : shared_context(id)), program(compiled),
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

// A driver may compile at a kernel's first launch: in the call, or in a thread of its own.
cl_int OpenClSession::enqueue(Kernel &kernel, const opencl::Range &range) {
    std::optional<DriverSignalGuard> guard;
    if (!std::exchange(kernel.launched, true)) {
        guard.emplace(DriverSignalGuard::Block::handled);
        first_launch_pending_ = true;
    }
    return cl.clEnqueueNDRangeKernel(
        queue, kernel.handle.get(), range.dimensions, nullptr, range.global.data(),
        range.local[0] != 0 ? range.local.data() : nullptr, 0, nullptr, nullptr);
}

void OpenClSession::synchronize() {
    std::optional<DriverSignalGuard> guard;
    if (std::exchange(first_launch_pending_, false)) {
        guard.emplace(DriverSignalGuard::Block::handled);
    }
    check_opencl(cl.clFinish(queue), "finish the work on ", name);
}

OpenClSession::Kernel &OpenClSession::kernel(std::string_view kernel_name) {
    if (const auto known = kernels_.find(kernel_name); known != kernels_.end()) {
        return known->second;
    }
    const DriverSignalGuard guard(DriverSignalGuard::Block::handled);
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
