// SPDX-License-Identifier: MIT
#include "runtime/opencl/cache.hpp"

#include "runtime/handle_cache.hpp"
#include "runtime/opencl/status.hpp"

#include <memory>
#include <tuple>

namespace hetsched::detail {
namespace {

std::string device_name(cl_device_id device) {
    return query_text(opencl_loader()->clGetDeviceInfo, device, CL_DEVICE_NAME);
}

cl_context make_context(cl_device_id device) {
    cl_platform_id platform = nullptr;
    device_info(device, CL_DEVICE_PLATFORM, platform);
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
    cl_int status = CL_SUCCESS;
    cl_context context =
        opencl_loader()->clCreateContext(properties.data(), 1, &device, nullptr, nullptr, &status);
    if (status != CL_SUCCESS) {
        throw Error(Errc::no_unit,
                    "OpenCL cannot open " + device_name(device) + ": " + explain_opencl(status));
    }
    return context;
}

cl_program make_program(cl_device_id device, const opencl::Source &source,
                        const std::function<void(cl_program)> &warm_up) {
    const OpenCl &cl = *opencl_loader();
    const char *text = source.text.c_str();
    cl_int status = CL_SUCCESS;
    std::unique_ptr<_cl_program, cl_int (*)(cl_program)> program(
        cl.clCreateProgramWithSource(shared_context(device), 1, &text, nullptr, &status),
        cl.clReleaseProgram);
    check_opencl(status, "take the task's source");

    status = cl.clBuildProgram(program.get(), 1, &device, source.options.c_str(), nullptr, nullptr);
    if (status != CL_SUCCESS) {
        auto log =
            query_text(cl.clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG);
        log.erase(log.find_last_not_of('\n') + 1);
        throw Error(Errc::build, "the task's OpenCL source does not compile for " +
                                     device_name(device) + ": " + explain_opencl(status) +
                                     (log.empty() ? "" : ":\n" + log));
    }
    warm_up(program.get());
    return program.release();
}

} // namespace

// The caches are never destroyed: at exit a driver may have shut down already.

cl_context shared_context(cl_device_id device) {
    static auto *const contexts = new HandleCache<cl_device_id, cl_context>;
    return contexts->get(device, [&] { return make_context(device); });
}

cl_program shared_program(cl_device_id device, const opencl::Source &source,
                          const std::function<void(cl_program)> &warm_up) {
    using Key = std::tuple<cl_device_id, std::string, std::string>;
    static auto *const programs = new HandleCache<Key, cl_program>;
    return programs->get({device, source.options, source.text},
                         [&] { return make_program(device, source, warm_up); });
}

} // namespace hetsched::detail
