// SPDX-License-Identifier: MIT
// Runs the fuzzer's kernels, as running.py asks:
//
//   differential-runner plain SOURCE OPTIONS    through OpenCL, with nothing of hetsched
//   differential-runner job LIBRARY             as jobs, from a library of hetsched-clc's output
//
// Each line of input is a Launch. Its buffers come from NAME.in and go to NAME.WAY, and then a line
// of output says "ok" or what went wrong.
#include <hetsched/portable.hpp>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>

namespace {

using namespace hetsched::portable;

constexpr unsigned most_seconds = 300;
constexpr std::size_t scratch_bytes = 64;

struct Launch {
    std::string name;
    std::string way;
    std::string entry; ///< the kernel's name or symbol
    int choice = -1;   ///< if not negative, one more argument: the kernel that `entry` is to call
    Range range{1};
    std::array<std::vector<char>, 4> buffers;
    struct {
        std::int64_t c;
        float d;
        std::uint16_t b;
        std::int8_t a;
    } values{};

    explicit Launch(const std::string &line) {
        std::istringstream words(line);
        words >> name >> way >> entry >> choice >> range.dimensions;
        range.group = {1, 1, 1};
        for (unsigned d = 0; d < range.dimensions; ++d) {
            words >> range.items.at(d) >> range.group.at(d);
        }
        std::ifstream file(name + ".in");
        for (auto &buffer : buffers) {
            std::streamsize bytes = 0;
            words >> bytes;
            buffer.resize(bytes);
            file.read(buffer.data(), bytes);
        }
        if (!words || !file) {
            throw std::runtime_error("cannot read the launch " + line);
        }
        std::memcpy(&values, buffers[0].data(), sizeof values);
        values.d = static_cast<float>(values.b) / 7;
    }

    void save() const {
        std::ofstream file(name + '.' + way);
        for (const auto &buffer : buffers) {
            file.write(buffer.data(), std::ssize(buffer));
        }
    }
};

void check(cl_int status) {
    if (status != CL_SUCCESS) {
        throw std::runtime_error("OpenCL error " + std::to_string(status));
    }
}

template <typename Create, typename Release, typename... Args>
auto make(Create create, Release release, Args... args) {
    cl_int status = CL_SUCCESS;
    auto *handle = create(args..., &status);
    check(status);
    return std::shared_ptr<std::remove_pointer_t<decltype(handle)>>(handle, release);
}

class PlainOpenCl {
  public:
    PlainOpenCl(const char *path, const char *options) {
        cl_platform_id platform = nullptr;
        cl_device_id device = nullptr;
        check(clGetPlatformIDs(1, &platform, nullptr));
        check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
        context_ = make(clCreateContext, clReleaseContext, nullptr, 1, &device, nullptr, nullptr);
        queue_ = make(clCreateCommandQueue, clReleaseCommandQueue, context_.get(), device, 0);
        std::ostringstream file;
        file << std::ifstream(path).rdbuf();
        const std::string source = file.str();
        const char *text = source.c_str();
        program_ =
            make(clCreateProgramWithSource, clReleaseProgram, context_.get(), 1, &text, nullptr);
        if (clBuildProgram(program_.get(), 1, &device, options, nullptr, nullptr) != CL_SUCCESS) {
            std::vector<char> log(1 << 20);
            clGetProgramBuildInfo(program_.get(), device, CL_PROGRAM_BUILD_LOG, log.size() - 1,
                                  log.data(), nullptr);
            throw std::runtime_error(log.data());
        }
    }

    void operator()(Launch &launch) const {
        const auto kernel =
            make(clCreateKernel, clReleaseKernel, program_.get(), launch.entry.c_str());
        cl_uint index = 0;
        const auto pass = [&](std::size_t bytes, const void *value) {
            check(clSetKernelArg(kernel.get(), index++, bytes, value));
        };
        std::vector<std::shared_ptr<std::remove_pointer_t<cl_mem>>> memory;
        for (auto &buffer : launch.buffers) {
            memory.push_back(make(clCreateBuffer, clReleaseMemObject, context_.get(),
                                  CL_MEM_COPY_HOST_PTR, buffer.size(), buffer.data()));
            cl_mem handle = memory.back().get();
            pass(sizeof(cl_mem), &handle);
        }
        pass(scratch_bytes, nullptr);
        const auto &[c, d, b, a] = launch.values;
        pass(sizeof a, &a);
        pass(sizeof b, &b);
        pass(sizeof c, &c);
        pass(sizeof d, &d);
        if (launch.choice >= 0) {
            pass(sizeof launch.choice, &launch.choice);
        }
        const Range &range = launch.range;
        check(clEnqueueNDRangeKernel(queue_.get(), kernel.get(), range.dimensions, nullptr,
                                     range.items.data(), range.group.data(), 0, nullptr, nullptr));
        for (std::size_t i = 0; i < memory.size(); ++i) {
            auto &buffer = launch.buffers.at(i);
            check(clEnqueueReadBuffer(queue_.get(), memory[i].get(), CL_TRUE, 0, buffer.size(),
                                      buffer.data(), 0, nullptr, nullptr));
        }
    }

  private:
    std::shared_ptr<std::remove_pointer_t<cl_context>> context_;
    std::shared_ptr<std::remove_pointer_t<cl_command_queue>> queue_;
    std::shared_ptr<std::remove_pointer_t<cl_program>> program_;
};

/// The way is a kind of unit, or "baseline" or "threads" for the CPU's other code.
void run_job(void *library, Launch &launch) {
    const auto *found = static_cast<const Kernel *>(dlsym(library, launch.entry.c_str()));
    if (found == nullptr) {
        throw std::runtime_error(dlerror());
    }
    Kernel kernel = *found;
    if (launch.way == "baseline") {
        kernel.wide = kernel.baseline;
    }
    std::vector<Argument> arguments;
    for (auto &buffer : launch.buffers) {
        Argument &one = arguments.emplace_back(argument(buffer));
        one.element = kernel.parameters[arguments.size() - 1].type;
        one.bytes -= one.bytes % one.element.bytes;
    }
    const auto &[c, d, b, a] = launch.values;
    arguments.insert(arguments.end(), {argument(Local{scratch_bytes}), argument(a), argument(b),
                                       argument(c), argument(d)});
    const bool on_device = launch.way == "opencl" || launch.way == "cuda";
    Job job;
    job.launch_with(kernel, launch.range, arguments).workers(1);
    job.prefer_user_threads(launch.way == "threads").piece_groups(launch.way == "baseline" ? 9 : 1);
    job.run(hetsched::Options().on(on_device ? launch.way : "cpu").trials(false));
}

void serve(const std::function<void(Launch &)> &run) {
    for (std::string line; std::getline(std::cin, line);) {
        alarm(most_seconds);
        std::string answer = "ok";
        try {
            Launch launch(line);
            run(launch);
            launch.save();
        } catch (const std::exception &error) {
            answer = error.what();
            std::ranges::replace(answer, '\n', '\t');
        }
        std::cout << answer << '\n' << std::flush;
    }
}

} // namespace

int main(int argc, char **argv) try {
    if (argc == 4 && std::string_view(argv[1]) == "plain") {
        serve(PlainOpenCl(argv[2], argv[3]));
    } else if (argc == 3 && std::string_view(argv[1]) == "job") {
        void *library = dlopen(argv[2], RTLD_NOW);
        if (library == nullptr) {
            throw std::runtime_error(dlerror());
        }
        serve([&](Launch &launch) { run_job(library, launch); });
    } else {
        throw std::runtime_error("usage: differential-runner plain SOURCE OPTIONS | job LIBRARY");
    }
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 2;
}
