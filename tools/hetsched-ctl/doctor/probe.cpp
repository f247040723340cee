// SPDX-License-Identifier: MIT
// An ordinary CUDA or OpenCL program, which `doctor` starts by each route.
#include "hetsched-ctl/doctor/probe.hpp"

#include "control/errors.hpp"
#include "control/host.hpp"
#include "devices/opencl_loader.hpp"
#include "intercept/environment.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

constexpr const char *kernel_name = "hetsched_probe";
constexpr const char *ptx = ".version 6.0\n.target sm_50\n.address_size 64\n"
                            ".visible .entry hetsched_probe() { ret; }\n";
constexpr const char *opencl_source = "kernel void hetsched_probe(void) {}";

[[noreturn]] void answer(std::string_view verdict, std::string_view detail = {}) {
    fmt::print("\n{}{}\n", verdict, detail);
    std::fflush(stdout);
    _exit(0);
}

void answer_if_task(Host &host) {
    if (std::ranges::count(host.tasks(), getpid(), &hetsched_task::pid) != 0) {
        answer(probe::scheduled);
    }
}

/// A launch may wait for as long as another task holds the unit.
void watch_for_task() {
    try {
        for (Host host;; std::this_thread::sleep_for(50ms)) {
            answer_if_task(host);
        }
    } catch (const std::runtime_error &error) {
        answer(probe::failed, error.what());
    }
}

std::string file_of(const void *function) {
    Dl_info found{};
    return dladdr(function, &found) != 0 ? found.dli_fname : "";
}

bool has_loaded(std::string_view part_of_path) {
    const auto matches = [](dl_phdr_info *object, std::size_t, void *part) {
        return int{
            std::string_view(object->dlpi_name).find(*static_cast<std::string_view *>(part)) !=
            std::string_view::npos};
    };
    return dl_iterate_phdr(matches, &part_of_path) != 0;
}

void check(int status, const char *function) {
    if (status != 0) {
        fail("{} gave error {}", function, status);
    }
}

template <typename... Args> void call_cuda(void *driver, const char *name, Args... args) {
    const auto function = reinterpret_cast<int (*)(Args...)>(dlsym(driver, name));
    if (function == nullptr) {
        fail("the driver has no {}", name);
    }
    check(function(args...), name);
}

void launch_cuda() {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (driver == nullptr) {
        fail("{}", dlerror());
    }
    int device = 0;
    void *context = nullptr;
    void *module = nullptr;
    void *kernel = nullptr;
    void *const none = nullptr;
    call_cuda(driver, "cuInit", 0U);
    call_cuda(driver, "cuDeviceGet", &device, 0);
    call_cuda(driver, "cuDevicePrimaryCtxRetain", &context, device);
    call_cuda(driver, "cuCtxSetCurrent", context);
    call_cuda(driver, "cuModuleLoadData", &module, ptx);
    call_cuda(driver, "cuModuleGetFunction", &kernel, module, kernel_name);
    call_cuda(driver, "cuLaunchKernel", kernel, 1U, 1U, 1U, 1U, 1U, 1U, 0U, none, none, none);
    call_cuda(driver, "cuCtxSynchronize");
    if (const std::string file = file_of(dlsym(driver, "cuLaunchKernel"));
        file.find("hetsched") == std::string::npos && !has_loaded("libhetsched-gate")) {
        answer(probe::not_intercepted, file);
    }
}

/// The process ends soon, so nothing is released.
void launch_on(const detail::OpenCl &cl, cl_device_id device) {
    cl_int status = 0;
    const char *source = opencl_source;
    const std::size_t size = 1;
    cl_context context = cl.clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status, "clCreateContext");
    cl_command_queue queue = cl.clCreateCommandQueue(context, device, 0, &status);
    check(status, "clCreateCommandQueue");
    cl_program program = cl.clCreateProgramWithSource(context, 1, &source, nullptr, &status);
    check(status, "clCreateProgramWithSource");
    check(cl.clBuildProgram(program, 1, &device, "", nullptr, nullptr), "clBuildProgram");
    cl_kernel kernel = cl.clCreateKernel(program, kernel_name, &status);
    check(status, "clCreateKernel");
    check(cl.clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &size, nullptr, 0, nullptr, nullptr),
          "clEnqueueNDRangeKernel");
    check(cl.clFinish(queue), "clFinish");
}

/// Tries each device in turn, since the host need not have them all.
void launch_opencl(Host &host) {
    const detail::OpenCl *cl = detail::opencl_loader();
    if (cl == nullptr) {
        fail("libOpenCL.so.1 cannot be loaded");
    }
    std::string problem = "the loader finds no device";
    bool launched = false;
    for (cl_platform_id platform : detail::query_list<cl_platform_id>(cl->clGetPlatformIDs)) {
        if (!has_loaded(intercept::layer_file)) {
            answer(probe::not_intercepted, file_of(reinterpret_cast<void *>(cl->clFinish)));
        }
        for (cl_device_id device :
             detail::query_list<cl_device_id>(cl->clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
            try {
                launch_on(*cl, device);
                launched = true;
            } catch (const std::runtime_error &error) {
                problem = error.what();
            }
            answer_if_task(host);
        }
    }
    if (!launched) {
        fail("{}", problem);
    }
}

} // namespace
} // namespace hetsched::ctl

int main(int argc, char **argv) {
    using namespace hetsched::ctl;
    const std::string_view kind = argc == 2 ? argv[1] : "";
    if (kind != "cuda" && kind != "opencl") {
        std::fputs("hetsched-probe is for `hetsched-ctl doctor`\n", stderr);
        return 2;
    }
    alarm(probe::most_seconds);
    try {
        Host host;
        std::thread(watch_for_task).detach();
        if (kind == "cuda") {
            launch_cuda();
        } else {
            launch_opencl(host);
        }
        // The gate's thread may still be on its way to the host.
        std::this_thread::sleep_for(2s);
        answer_if_task(host);
        answer(probe::no_task);
    } catch (const std::exception &error) {
        answer(probe::failed, error.what());
    }
}
