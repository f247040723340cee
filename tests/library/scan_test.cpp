// SPDX-License-Identifier: MIT
// Drivers are asked once in a process, so each scan here runs in a child.
#include "base/abi.hpp"
#include "devices/hardware.hpp"
#include "devices/scan.hpp"
#include "devices/signal_guard.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <iostream>
#include <span>
#include <sstream>

namespace hetsched::detail {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;

const std::string uuid_17 = "uuid:17171717-1717-1717-1717-171717171717";
const std::string uuid_65 = "uuid:65656565-6565-6565-6565-656565656565";
constexpr std::uint32_t opencl = 1U << HETSCHED_KIND_OPENCL;
constexpr std::uint32_t cuda = 1U << HETSCHED_KIND_CUDA;

/// "name kinds slots GiB identity" for each unit between the CPU and the simulated FPGA. A library
/// that is loaded already answers to its name, so the doubles stand in for the real ones; the
/// machine's cards are hidden.
std::vector<std::string> scan(const support::Words &doubles, support::Options options = {}) {
    const support::TempDir no_vendors;
    options.env.emplace("OCL_ICD_VENDORS", no_vendors.path());
    options.env.emplace("CUDA_VISIBLE_DEVICES", "");
    const auto child = [&] {
        for (const auto &name : doubles) {
            if (dlopen(support::program("../tests/doubles/" + name).c_str(), RTLD_NOW) == nullptr) {
                std::cerr << dlerror();
                return 1;
            }
        }
        const auto units = scan_units();
        for (const auto &unit : std::span(units).subspan(1, units.size() - 2)) {
            std::cout << unit.name << ' ' << unit.kinds << ' ' << unit.slots << ' '
                      << (unit.memory >> 30) << ' ' << unit.identity << std::endl;
        }
        return units.back().flags == HETSCHED_UNIT_SIMULATED ? 0 : 1;
    };
    const auto result = support::Process::fork(child, options).finish();
    EXPECT_EQ(result.status, 0) << result.err;
    std::vector<std::string> lines;
    std::istringstream out(result.out);
    for (std::string line; std::getline(out, line);) {
        lines.push_back(line);
    }
    return lines;
}

Hardware card(std::uint32_t kinds, std::string uuid, std::string pci, std::string position = "p") {
    return {{std::move(uuid), std::move(pci), std::move(position)}, kinds, DeviceType::gpu};
}

void do_nothing(int /*signal*/) {}

sighandler_t handler_of(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    return action.sa_handler;
}

TEST(Scan, TheRealOpenClDriverLeavesSignalHandlersAlone) {
    const auto child = [] {
        std::signal(SIGTERM, do_nothing);
        std::signal(SIGHUP, SIG_IGN);
        std::signal(SIGUSR1, SIG_DFL);
        std::cout << std::boolalpha << "devices " << !local_hardware().empty() << ", handled "
                  << (handler_of(SIGTERM) == do_nothing) << ", ignored "
                  << (handler_of(SIGHUP) == SIG_IGN) << ", default "
                  << (handler_of(SIGUSR1) == SIG_DFL) << std::flush;
        return 0;
    };
    EXPECT_EQ(support::Process::fork(child).finish().out,
              "devices true, handled true, ignored true, default true");
}

TEST(Scan, AHandlerThatTheProgramInstallsMeanwhileStays) {
    const auto child = [] {
        {
            const DriverSignalGuard guard;
            std::signal(SIGTERM, do_nothing);
        }
        return handler_of(SIGTERM) == do_nothing ? 0 : 1;
    };
    EXPECT_EQ(support::Process::fork(child).finish().status, 0);
}

TEST(Scan, TheCpuComesFirstWithASlotForEachCore) {
    const auto result = support::Process::fork([] {
                            const auto cpu = scan_units().at(0);
                            std::cout << cpu.slots << std::endl;
                            const bool right = text(cpu.name) == "cpu" && cpu.memory > 0 &&
                                               cpu.kinds == 1U << HETSCHED_KIND_CPU;
                            return right ? 0 : 1;
                        }).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out, support::run({"env", "-i", "nproc"}).out);
}

TEST(Scan, FindsNothingElseWithoutDrivers) {
    EXPECT_THAT(scan({}), IsEmpty());
}

TEST(Scan, KnowsCudaCardsByUuidAndNumbersThemByAddress) {
    EXPECT_THAT(scan({"libcuda.so.1"}),
                ElementsAre("gpu0 4 1 15 " + uuid_17, "gpu1 4 1 7 " + uuid_65));
}

TEST(Scan, ACudaDriverThatDoesNotStartIsNoError) {
    EXPECT_THAT(scan({"libcuda.so.1"}, {.env = {{"CUDA_DOUBLE_FAILS", "1"}}}), IsEmpty());
}

TEST(Scan, KnowsOpenClDevicesByUuidElseAddressElsePosition) {
    EXPECT_THAT(scan({"libOpenCL.so.1"}),
                ElementsAre("gpu0 2 1 1 pci:0000:17:00.0", "gpu1 2 1 1 pci:0001:03:02.1",
                            "gpu2 2 1 1 " + uuid_65, "fpga0 10 1 1 opencl:Test-Platform--:4"));
}

TEST(Scan, ACardSeenBothWaysIsOneUnit) {
    EXPECT_THAT(scan({"libOpenCL.so.1", "libcuda.so.1"}),
                ElementsAre("gpu0 6 1 15 " + uuid_17, "gpu1 6 1 7 " + uuid_65,
                            StartsWith("gpu2 2 "), StartsWith("fpga0 10 ")));
}

TEST(Scan, TellsTwoPoclDevicesApart) {
    const auto units =
        scan({}, {.env = {{"POCL_DEVICES", "pthread pthread"}, {"OCL_ICD_VENDORS", "pocl.icd"}}});
    ASSERT_THAT(units, ElementsAre(StartsWith("opencl0 2 1 "), StartsWith("opencl1 2 1 ")));
    EXPECT_NE(units[0].substr(units[0].rfind(' ')), units[1].substr(units[1].rfind(' ')));
}

TEST(Merge, PartitionsOfACardStayApart) {
    const auto merged =
        merge_hardware({{card(opencl, "uuid:1", "pci:a")},
                        {card(cuda, "uuid:2", "pci:a"), card(cuda, "uuid:1", "pci:a")}});
    ASSERT_EQ(merged.size(), 2);
    EXPECT_EQ(merged[0].kinds, opencl | cuda);
    EXPECT_EQ(merged[1].identity(), "uuid:2");
}

TEST(Merge, TwoOpenClDriversForOneCardGiveOneUnit) {
    EXPECT_EQ(merge_hardware({{card(opencl, "uuid:1", "pci:a")}, {card(opencl, "uuid:2", "pci:a")}})
                  .size(),
              1);
}

TEST(Merge, AUuidThatAPlatformRepeatsIdentifiesNothing) {
    const auto merged =
        merge_hardware({{card(opencl, "uuid:1", "", "p:0"), card(opencl, "uuid:1", "", "p:1")}});
    ASSERT_EQ(merged.size(), 2);
    EXPECT_EQ(merged[0].identity(), "p:0");
    EXPECT_EQ(merged[1].identity(), "p:1");
}

} // namespace
} // namespace hetsched::detail
