// SPDX-License-Identifier: MIT
#include "runtime/opencl/build.hpp"

#include "base/fd.hpp"
#include "runtime/build_log.hpp"
#include "runtime/opencl/status.hpp"

#include <fcntl.h>

#include <cerrno>
#include <cstdlib>
#include <random>

namespace hetsched::detail {
namespace {

/// PoCL writes the source to its cache with a megabyte of its own headers.
constexpr std::size_t pocl_scratch_bytes = 2 << 20;

std::string pocl_cache_folder() {
    for (const auto &[variable, rest] :
         {std::pair("POCL_CACHE_DIR", ""), std::pair("XDG_CACHE_HOME", "/pocl/kcache"),
          std::pair("HOME", "/.cache/pocl/kcache")}) {
        if (const char *folder = secure_getenv(variable); folder != nullptr && *folder != '\0') {
            return std::string(folder) + rest;
        }
    }
    return "/tmp/pocl/kcache";
}

/// If the disk fills up during a build, PoCL's LLVM ends the process. Taking the room for a moment
/// tests quotas too.
void check_room_for_pocl(cl_device_id device, std::size_t source_size) {
    cl_platform_id platform = nullptr;
    device_info(device, CL_DEVICE_PLATFORM, platform);
    if (query_text(opencl_loader()->clGetPlatformInfo, platform, CL_PLATFORM_NAME) !=
        "Portable Computing Language") {
        return;
    }
    const std::string folder = pocl_cache_folder();
    std::string path = folder + "/hetsched-XXXXXX";
    const Fd file(mkostemp(path.data(), O_CLOEXEC));
    int error = errno;
    if (file) {
        unlink(path.c_str());
        error =
            posix_fallocate(file.get(), 0, static_cast<off_t>(pocl_scratch_bytes + source_size));
    }
    if (error == ENOSPC || error == EDQUOT) {
        throw Error(Errc::device, "PoCL has no room to compile in " + folder + ": " +
                                      std::strerror(error) + "; free some, or set POCL_CACHE_DIR");
    }
}

ProgramHandle take_source(cl_context context, const std::string &source) {
    const OpenCl &cl = *opencl_loader();
    const char *text = source.c_str();
    cl_int status = CL_SUCCESS;
    ProgramHandle program(cl.clCreateProgramWithSource(context, 1, &text, nullptr, &status),
                          cl.clReleaseProgram);
    check_opencl(status, "take the task's source");
    return program;
}

cl_int build_program(const ProgramHandle &program, cl_device_id device,
                     const std::string &options) {
    return opencl_loader()->clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr,
                                           nullptr);
}

/// Whether the device builds a kernel that has no mistake, and that is not in its driver's cache.
bool compiler_works(cl_context context, cl_device_id device) {
    const std::string probe = "kernel void probe" + std::to_string(std::random_device()()) +
                              "(global int *x) { *x = 1; }";
    return build_program(take_source(context, probe), device, "") == CL_SUCCESS;
}

/// Drivers give CL_BUILD_PROGRAM_FAILURE for their own troubles too. With a full disk under its
/// cache, PoCL logs only that it "failed to build the program".
bool is_mistake(cl_context context, cl_device_id device, cl_int status, const std::string &log) {
    return status == CL_INVALID_BUILD_OPTIONS ||
           (status == CL_BUILD_PROGRAM_FAILURE && strcasestr(log.c_str(), "error") != nullptr &&
            !blames_resources(log) && compiler_works(context, device));
}

} // namespace

ProgramHandle build_source(cl_context context, cl_device_id device, const opencl::Source &source) {
    check_room_for_pocl(device, source.text.size());
    ProgramHandle program = take_source(context, source.text);
    const cl_int status = build_program(program, device, source.options);
    if (status == CL_SUCCESS) {
        return program;
    }
    const OpenCl &cl = *opencl_loader();
    const auto name = query_text(cl.clGetDeviceInfo, device, CL_DEVICE_NAME);
    auto log = query_text(cl.clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG);
    log.erase(log.find_last_not_of('\n') + 1);
    const std::string shown = log.empty() ? "" : ":\n" + log;
    if (is_mistake(context, device, status, log)) {
        throw Error(Errc::build, "the task's OpenCL source does not compile for " + name + ": " +
                                     explain_opencl(status) + shown);
    }
    throw Error(Errc::device,
                "the driver of " + name + " cannot build the task's source: " +
                    (status == CL_BUILD_PROGRAM_FAILURE
                         ? "check the device's limits, its compiler, and the disk under its cache"
                         : explain_opencl(status)) +
                    shown);
}

std::string binary_of(cl_program program) {
    const auto query = opencl_loader()->clGetProgramInfo;
    std::size_t size = 0;
    if (query == nullptr || !query_value(query, program, CL_PROGRAM_BINARY_SIZES, size)) {
        return {};
    }
    std::string binary(size, '\0');
    char *bytes = binary.data();
    return query_value(query, program, CL_PROGRAM_BINARIES, bytes) ? binary : "";
}

ProgramHandle build_binary(cl_context context, cl_device_id device, const std::string &binary,
                           const std::string &options) {
    const OpenCl &cl = *opencl_loader();
    const std::size_t size = binary.size();
    const auto *bytes = reinterpret_cast<const unsigned char *>(binary.data());
    ProgramHandle program(
        cl.clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, nullptr),
        cl.clReleaseProgram);
    if (program && build_program(program, device, options) != CL_SUCCESS) {
        program.reset();
    }
    return program;
}

} // namespace hetsched::detail
