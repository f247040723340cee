// SPDX-License-Identifier: MIT
// The implementation of opencl::Device.
#pragma once

#include "devices/opencl_loader.hpp"
#include "runtime/task/backend.hpp"

#include <map>

namespace hetsched::detail {

/// The device with this identity, which may be its address alone; the first device if it is empty.
/// Throws Errc::no_unit if the device is out of reach.
cl_device_id find_opencl_device(std::string_view identity);

/// A queue and kernels of one run's own, since neither can be shared between threads.
class OpenClSession final : public Session {
  public:
    struct Kernel {
        std::unique_ptr<_cl_kernel, cl_int (*)(cl_kernel)> handle;
        cl_uint arguments;
        bool launched = false;
    };

    /// `in` is the program's context; by default the device's shared one.
    OpenClSession(cl_device_id device_id, cl_program compiled, cl_context in = nullptr);
    ~OpenClSession() override;

    void *device() override { return &device_; }
    void synchronize() override;

    Kernel &kernel(std::string_view kernel_name);
    cl_int enqueue(Kernel &kernel, const opencl::Range &range);

    const OpenCl &cl = *opencl_loader();
    cl_device_id id;
    cl_context context;
    cl_program program;
    std::string name;
    cl_device_type type = 0;
    cl_uint compute_units = 1;
    cl_command_queue queue = nullptr;

  private:
    opencl::Device device_{this};
    std::map<std::string, Kernel, std::less<>> kernels_;
    bool first_launch_pending_ = false;
};

} // namespace hetsched::detail
