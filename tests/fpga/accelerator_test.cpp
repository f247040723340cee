// SPDX-License-Identifier: MIT
// OpenCL accelerators as FPGAs, on PoCL under a layer. Only children start the driver.
#include "devices/hardware.hpp"
#include "fpga/fixture.hpp"
#include "runtime/opencl/cache.hpp"
#include "runtime/task/backend.hpp"

#include <dlfcn.h>

#include <iostream>

namespace hetsched::test {
namespace {

using support::Process;

struct Accelerator : FpgaHost {
    Accelerator() { scanned = host.ctl({"unit", "scan"}, layered).out; }

    /// A binary whose kernel `times` multiplies by `factor`.
    [[nodiscard]] std::string build(int factor) const {
        auto path = dir.file(std::to_string(factor) + ".bin");
        const auto compile = [&] {
            cl_program program = detail::shared_program(
                detail::local_hardware().at(0).opencl,
                "kernel void times(global int *x) { *x *= " + std::to_string(factor) + "; }",
                [](cl_program) {});
            const auto info = reinterpret_cast<decltype(&clGetProgramInfo)>(
                dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clGetProgramInfo"));
            std::size_t size = 0;
            info(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
            std::string binary(size, '\0');
            char *data = binary.data();
            info(program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr);
            support::write_file(path, binary);
            return 0;
        };
        const auto result = Process::fork(compile, plain).finish(4 * support::default_timeout);
        EXPECT_EQ(result.status, 0) << result.err;
        return path;
    }

    /// Expectations in a child are reported through its status and output.
    void in_child(const std::function<void()> &body) const {
        const auto child = [&] {
            body();
            std::fflush(stdout);
            return HasFailure() ? 1 : 0;
        };
        const auto result = Process::fork(child, layered).finish(4 * support::default_timeout);
        EXPECT_EQ(result.status, 0) << result.out << result.err;
    }

    static int times(fpga::Device &device, int value) {
        auto buffer = device.opencl().upload(std::array{value});
        device.opencl().launch("times", 1, buffer);
        return buffer.get(0);
    }

    const support::Options plain{.env = {{"OCL_ICD_VENDORS", "pocl.icd"},
                                         {"POCL_DEVICES", "pthread"},
                                         {"CUDA_VISIBLE_DEVICES", ""}}};
    const support::Options layered = [&] {
        auto options = plain;
        options.env["OPENCL_LAYERS"] = support::program("../tests/doubles/accelerator-layer.so");
        options.env["ACCELERATOR_LOCK"] = dir.file("accelerator");
        return options;
    }();
    const Options on_it = Options().on("fpga0");
    std::string scanned;
};

TEST_F(Accelerator, IsScannedAsAnFpgaAndTakesNoSource) {
    EXPECT_TRUE(has(scanned, "added fpga0 (fpga,opencl)"));
    in_child([] {
        EXPECT_TRUE(
            fails([] { detail::opencl_backend.open({}, {}); }, Errc::no_unit, "no compiler"));
    });
}

TEST_F(Accelerator, RunsTheFirstBinaryThatItAccepts) {
    support::write_file(dir.file("foreign"), std::string(200, 'x'));
    const fpga::Image image{.binaries = {dir.file("absent"), dir.file("foreign"), build(2)}};
    in_child([&] {
        const auto step = [](fpga::Device &device) {
            EXPECT_EQ(times(device, 21), 42);
            EXPECT_EQ(device.window_size(), 0);
            EXPECT_TRUE(fails([&] { device.write(0, 0); }, Errc::usage, "no registers"));
            return false;
        };
        EXPECT_EQ(run_on_fpga(image, step, on_it).units()[0].steps, 1);
    });
}

TEST_F(Accelerator, SaysWhyNoBinaryWillDo) {
    support::write_file(dir.file("foreign"), std::string(200, 'x'));
    in_child([&] {
        const auto refuses = [&](const fpga::Image &image, Errc code, const std::string &words) {
            return fails([&] { run_on_fpga(image, {}, on_it); }, code, words);
        };
        EXPECT_TRUE(refuses({.name = "md5"}, Errc::no_unit, "no binary"));
        EXPECT_TRUE(refuses({.binaries = {dir.file("absent")}}, Errc::no_unit, "cannot read"));
        EXPECT_TRUE(refuses({.binaries = {dir.file("foreign")}}, Errc::device, "INVALID_BINARY"));
    });
}

TEST_F(Accelerator, ASecondImageIsNeverRefused) {
    host.must({"unit", "set", "fpga0", "--slice", "5ms", "--max-slice", "20ms"});
    const auto alternate = [&](int factor, const std::string &binary) {
        const auto work = [&] {
            bool right = true;
            const auto step = [&](fpga::Device &device) {
                right = times(device, 7) == 7 * factor;
                if (device.reconfigurations() > 3) {
                    std::cout << "back again" << std::endl;
                }
                return right;
            };
            run_on_fpga({.binaries = {binary}}, step, on_it);
            return 1;
        };
        return Process::fork(work, layered);
    };
    const std::array binaries{build(2), build(3)};
    const std::array tasks{alternate(2, binaries[0]), alternate(3, binaries[1])};
    for (const Process &task : tasks) {
        EXPECT_TRUE(task.prints("back again", 4 * support::default_timeout)) << task.err();
    }
}

} // namespace
} // namespace hetsched::test
