// SPDX-License-Identifier: MIT
// Tasks taking turns on the simulated FPGA, and what fpga::Device refuses.
#include "fpga/fixture.hpp"
#include "fpga/images.hpp"

#include <unistd.h>

#include <iostream>
#include <sstream>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using support::Process;
using Turns = WithSimulator;
using Sharing = FpgaHost;

TEST_F(Turns, AnImageIsLoadedOnlyWhenAnotherIsThere) {
    EXPECT_EQ(run_one_step(md5_image), 1);
    EXPECT_EQ(run_one_step(md5_image), 0);
    EXPECT_EQ(run_one_step(factor_image), 1);
    EXPECT_EQ(run_one_step(factor_image), 0);
    EXPECT_EQ(run_one_step(md5_image), 1);
}

TEST_F(Turns, AnotherUsersProcessKnowsWhatIsLoaded) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "needs root, to be other users";
    }
    // Those users may have no way into the build folder.
    const auto model = support::read_file(support::program("../lib/hetsched/fpga/md5.so"));
    support::write_file(dir.file("shared.so"), model);
    config.write(simulator_section(dir, "1ms") + "images = " + dir.file("{name}.so"));
    const auto loads = [](uid_t uid) {
        return Process::fork([] { return static_cast<int>(run_one_step({.name = "shared"})); },
                             {.uid = uid})
            .finish();
    };
    EXPECT_EQ(loads(4321).status, 1);
    const auto second = loads(4322);
    EXPECT_EQ(second.status, 0);
    EXPECT_EQ(second.err, "");
}

TEST_F(Turns, TheSimulatorPassesNoRegisterOn) {
    using examples::ScanCore;
    run_one_step(factor_image, [](fpga::Device &device) {
        EXPECT_EQ(examples::wheel::scan_on_fpga(device, 4294967291, 1, 100), 100);
    });
    run_one_step(factor_image, [](fpga::Device &device) {
        EXPECT_EQ(device.read(ScanCore::count) + device.read(ScanCore::passed), 0);
        EXPECT_EQ(ScanCore(device).run(100), 0) << "the number is 0, which everything divides";
    });
}

TEST_F(Turns, ReconfigurationIsChargedToTheTask) {
    config.write(simulator_section(dir, "100ms"));
    const auto report = run_on_fpga(md5_image, [](fpga::Device &device) {
        EXPECT_TRUE(device.is_simulated());
        EXPECT_GE(device.reconfiguration_time(), 100ms);
        return false;
    });
    EXPECT_GE(report.units()[0].time, 100ms);
    const auto status = host.must({"status", "--json"});
    const std::string key = "\"busy_ns\":";
    EXPECT_GE(std::stoll(status.substr(status.find(key) + key.size())), 100'000'000);
}

TEST_F(Turns, ARecordThatIsALinkIsLeftAlone) {
    support::write_file(dir.file("precious"), "kept");
    for (const auto make_link : {symlink, link}) {
        ASSERT_EQ(make_link(dir.file("precious").c_str(), dir.file("sim.image").c_str()), 0);
        const auto result =
            Process::fork([] {
                return static_cast<int>(run_one_step(md5_image) + run_one_step(md5_image));
            }).finish();
        EXPECT_EQ(result.status, 2);
        EXPECT_TRUE(has(result.err, "every turn reloads"));
        EXPECT_EQ(support::read_file(dir.file("precious")), "kept");
        unlink(dir.file("sim.image").c_str());
    }
}

TEST_F(Turns, ImageNamesAreChecked) {
    for (const std::string &name : support::Words{"",
                                                  "../fpga/md5",
                                                  "-rf",
                                                  ".md5",
                                                  "a b",
                                                  "a;b",
                                                  "{file}",
                                                  {"md5\0", 4},
                                                  std::string(65, 'a')}) {
        EXPECT_TRUE(fails([&] { run_one_step({.name = name}); }, Errc::usage, "cannot be named"));
    }
    EXPECT_TRUE(fails([] { run_one_step({.name = "sha1"}); }, Errc::no_unit, "fpga/sha1.so"));
    EXPECT_TRUE(
        fails([] { run_one_step({.binaries = {"x"}}); }, Errc::no_unit, "only OpenCL binaries"));
}

TEST_F(Turns, AnImageWithoutTheSignatureIsRefused) {
    EXPECT_TRUE(fails([] { run_one_step({.name = "md5", .signature = factor_image.signature}); },
                      Errc::device, "lacks the signature"));
    EXPECT_EQ(run_one_step(md5_image), 1);
}

TEST_F(Turns, AccessesStayInsideTheWindow) {
    run_one_step(md5_image, [](fpga::Device &device) {
        EXPECT_EQ(device.window_size(), 4096);
        EXPECT_EQ(device.read(4092), 0);
        for (const std::uint32_t offset : {2U, 4096U, 0xfffffffcU}) {
            EXPECT_TRUE(fails([&] { device.write(offset, 0); }, Errc::usage, "no register"));
            EXPECT_TRUE(fails([&] { (void)device.read64(offset); }, Errc::usage, "no register"));
        }
        EXPECT_TRUE(device.wait(0, 0x31, 0s, 0xff));
        EXPECT_TRUE(fails([&] { (void)device.opencl(); }, Errc::usage, "no OpenCL"));
    });
}

TEST_F(Turns, TheWindowClosesWithTheGrant) {
    fpga::Device *kept = nullptr;
    bool checked = false;
    const auto watcher = [&](Progress, std::string_view) {
        checked = fails([&] { kept->write(0, 0); }, Errc::usage, "does not hold");
    };
    run_on_fpga(
        md5_image, [&](fpga::Device &device) { return (kept = &device) == nullptr; },
        Options().on("fpga").on_progress(watcher));
    EXPECT_TRUE(checked);
}

TEST_F(Turns, ThreadsOfOneProcessAlternateImages) {
    const auto work = [](const fpga::Image &image) {
        for (int i = 0; i < 5; ++i) {
            run_one_step(image, [&](fpga::Device &device) {
                EXPECT_EQ(device.read(0), image.signature.value().value);
            });
        }
    };
    const std::jthread other(work, md5_image);
    work(factor_image);
}

TEST_F(Sharing, AUnitThatIsNotShownAsSimulatedNeverSimulates) {
    host.must({"unit", "add", "test-board", "--kind", "fpga"});
    EXPECT_TRUE(
        fails([] { run_one_step(md5_image); }, Errc::no_unit, "has no board \"test-board\""));
}

/// Starts a task that competes for the FPGA until it is killed. Each step writes `mark` to a file,
/// so that the task sees when another has run in between. It prints "MILLISECONDS LOADS" for each
/// whole grant, from the end of the other task's last step to the end of its own.
Process contend(const support::TempDir &dir, const fpga::Image &image, const std::string &mark) {
    return Process::fork([&] {
        const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch() / 1ms; };
        long began = 0;
        long ended = 0;
        std::uint64_t loads = 0;
        run_on_fpga(image, [&](fpga::Device &device) {
            const auto last = support::read_file(dir.file("mark"));
            if (!last.empty() && !last.starts_with(mark)) {
                if (began != 0) {
                    std::cout << ended - began << ' ' << loads << std::endl;
                }
                began = std::stol(last.substr(1));
            }
            std::this_thread::sleep_for(1ms);
            loads = device.reconfigurations();
            ended = now();
            support::write_file(dir.file("mark"), mark + std::to_string(ended));
            return true;
        });
        return 1;
    });
}

struct Turn {
    long length;
    long loads;
};

std::vector<Turn> turns(const Process &task, long count) {
    EXPECT_TRUE(support::eventually([&] { return std::ranges::count(task.out(), '\n') >= count; }))
        << task.err();
    std::vector<Turn> list(count);
    std::istringstream out(task.out());
    for (Turn &turn : list) {
        out >> turn.length >> turn.loads;
    }
    return list;
}

TEST_F(Sharing, TwoImagesAlternateInLongerSlices) {
    config.write(simulator_section(dir, "10ms"));
    add_simulator(host, {"--slice", "1ms", "--max-slice", "300ms"});
    const Process first = contend(dir, md5_image, "a");
    const Process second = contend(dir, factor_image, "b");
    for (const Process *task : {&first, &second}) {
        const auto seen = turns(*task, 3);
        EXPECT_EQ(seen[2].loads, seen[0].loads + 2);
        EXPECT_GE(std::max(seen[1].length, seen[2].length), 250);
    }
}

TEST_F(Sharing, TasksWithOneImageNeverReloadIt) {
    add_simulator(host, {"--slice", "2ms"});
    run_one_step(md5_image);
    const Process first = contend(dir, md5_image, "a");
    const Process second = contend(dir, md5_image, "b");
    EXPECT_EQ(turns(first, 10).back().loads, 0);
    EXPECT_EQ(turns(second, 10).back().loads, 0);
}

} // namespace
} // namespace hetsched::test
