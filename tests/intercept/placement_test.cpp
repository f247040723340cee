// SPDX-License-Identifier: MIT
// `hetsched-ctl run --on`, with a stand-in driver that lists cards, and with real OpenCL drivers.
#include "client/connection.hpp"
#include "fixture.hpp"
#include "support/cuda_double.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

#include <filesystem>

namespace hetsched::test {
namespace {

using testing::IsSubstring;

class OnCard : public testing::Test {
  protected:
    /// Adds the units gpu0, gpu1 and so on. See listing_driver.cpp for `cards`.
    void install(const std::string &cards) {
        options.env["LISTED_CARDS"] = cards;
        for (int card = 0; card <= std::ranges::count(cards, ' '); ++card) {
            host.must({"unit", "add", "gpu" + std::to_string(card), "--kind", "cuda", "--identity",
                       "uuid:" + uuid(card)});
        }
    }

    static std::string uuid(int card) {
        std::string text = "aNaNaNaN-aNaN-aNaN-aNaN-aNaNaNaNaNaN";
        std::ranges::replace(text, 'N', static_cast<char>('0' + card));
        return text;
    }

    static Words print_visible(const std::string &unit, const std::string &then = "") {
        return under_run({"sh", "-c", "echo \"${CUDA_VISIBLE_DEVICES-unset}\";" + then},
                         {"--on", unit});
    }

    Result run_on(const std::string &unit, const std::optional<std::string> &visible = {}) {
        options.env["CUDA_VISIBLE_DEVICES"] = visible;
        return support::run(print_visible(unit), options);
    }

    /// The program's CUDA_VISIBLE_DEVICES, once its reservation has gone.
    std::string chosen(const std::string &unit, const std::optional<std::string> &visible = {}) {
        const Result result = run_on(unit, visible);
        EXPECT_EQ(result.err, "");
        EXPECT_TRUE(eventually([] { return reservations() == 0; }));
        return result.out.substr(0, result.out.find('\n'));
    }

    static std::ptrdiff_t reservations() {
        std::vector<hetsched_task> tasks;
        detail::connect_shared().connection->list(HETSCHED_LIST_TASKS, tasks);
        return std::ranges::count_if(tasks, [](const hetsched_task &task) {
            return detail::text(task.name).starts_with("run --on");
        });
    }

    const Host host;
    Options options{.env = {{"LD_LIBRARY_PATH", built("tests/listing-driver")},
                            {"LISTED_CARDS", ""},
                            {"CUDA_DEVICE_ORDER", std::nullopt},
                            {"CUDA_VISIBLE_DEVICES", std::nullopt},
                            {"OCL_ICD_VENDORS", "none.icd"},
                            {"XDG_CACHE_HOME", host.dir().path()}}};
};

TEST_F(OnCard, EightThatStartTogetherSpreadEvenlyBeforeAnyLaunches) {
    install("10 10 10 10");
    std::vector<Process> programs;
    programs.reserve(8);
    for (int i = 0; i < 8; ++i) {
        programs.push_back(Process::spawn(print_visible("auto", "exec sleep 600"), options));
    }
    std::map<std::string, int> count;
    for (const Process &program : programs) {
        ASSERT_TRUE(program.prints("\n")) << program.err();
        ++count[program.out()];
    }
    EXPECT_EQ(count, (decltype(count){{"0\n", 2}, {"1\n", 2}, {"2\n", 2}, {"3\n", 2}}));
    programs.clear();
    EXPECT_TRUE(eventually([] { return reservations() == 0; }));
}

TEST_F(OnCard, AutoAvoidsBusyReservedAndDrainingCards) {
    install("10 10 10 10");
    const Process busy = hog("gpu0");
    const Process starting = Process::spawn(print_visible("gpu1", "exec sleep 600"), options);
    ASSERT_TRUE(starting.prints("1\n"));
    host.must({"unit", "drain", "gpu2"});
    EXPECT_EQ(run_on("auto").out, "3\n");
    EXPECT_EQ(run_on("auto", "2,0").out, "0\n");
    EXPECT_EQ(run_on("auto", "2").out, "2\n");
}

TEST_F(OnCard, AutoPrefersHalfOfAMuchFasterCard) {
    install("10 30");
    options.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
    const Process busy = hog("gpu1");
    EXPECT_EQ(chosen("auto"), "1");
}

TEST_F(OnCard, AutoAvoidsACardOnWhichTheUserIsLimited) {
    install("10 10");
    auto rule = detail::sized<hetsched_rule>();
    rule.id = geteuid();
    rule.setting = HETSCHED_SETTING_TIME_LIMIT;
    rule.value = HETSCHED_WHOLE_UNIT / 4;
    detail::set_text(rule.unit, "gpu0");
    ASSERT_EQ(detail::connect_shared().connection->call(HETSCHED_RULE_SET, &rule), 0);
    const Process busy = hog("gpu1");
    EXPECT_EQ(chosen("auto"), "1");
}

TEST_F(OnCard, ItKeepsTheUsersOwnEntry) {
    install("10 10 10 10");
    EXPECT_EQ(chosen("gpu2"), "2");
    EXPECT_EQ(chosen("gpu1", "3,1"), "1");
    EXPECT_EQ(chosen("auto", "3,1"), "3");
    EXPECT_EQ(chosen("gpu0", "GPU-a2a2,GPU-a0"), "GPU-a0");
    EXPECT_EQ(chosen("gpu3", "0,GPU-" + uuid(3) + ",-1,1"), "GPU-" + uuid(3));
}

TEST_F(OnCard, ItGivesAUuidWhereAnIndexDependsOnTheOrder) {
    install("10 30");
    EXPECT_EQ(chosen("gpu0"), "GPU-" + uuid(0));
    EXPECT_EQ(chosen("gpu0", "0,1"), "1");
    options.env["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";
    EXPECT_EQ(chosen("gpu0"), "0");
}

TEST_F(OnCard, ItChoosesAmongMigPartitionsThoughTheDriverShowsOne) {
    install("-10 -10 -10");
    EXPECT_EQ(chosen("auto"), "MIG-" + uuid(0));
    const Process busy = hog("gpu0");
    EXPECT_EQ(chosen("auto", "MIG-" + uuid(0) + ",MIG-" + uuid(2)), "MIG-" + uuid(2));
    EXPECT_EQ(chosen("auto", "MIG-a0,MIG-ff,MIG-a2"), "MIG-a0");
}

TEST_F(OnCard, AUnitThatCannotBeUsedIsRefusedBeforeAnythingRuns) {
    install("10 10 10");
    host.must({"unit", "add", "board", "--kind", "custom"});
    for (const auto &[unit, visible, message] : std::vector<std::array<std::string, 3>>{
             {"gpu9", "0", "there is no unit 'gpu9'"},
             {"board", "0", "board is a custom unit"},
             {"gpu1", "2,0,-1,1", "CUDA_VISIBLE_DEVICES is '2,0,-1,1'; choose among gpu2, gpu0"},
             {"gpu1", "", "gpu1 is not visible here"}}) {
        const Result result = run_on(unit, visible);
        EXPECT_EQ(result.status, 2);
        EXPECT_EQ(result.out, "");
        EXPECT_PRED_FORMAT2(IsSubstring, message, result.err);
    }
}

TEST_F(OnCard, AUnitForAnotherGroupIsPassedOverOrRefused) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "changing users needs root";
    }
    install("10 10");
    host.must({"unit", "set", "gpu0", "--group", "61050"});
    options.uid = 61001;
    EXPECT_EQ(run_on("auto").out, "1\n");
    EXPECT_PRED_FORMAT2(IsSubstring, "restricted to the group 61050", run_on("gpu0").err);
    options.groups = {61050};
    EXPECT_EQ(run_on("gpu0").out, "0\n");
}

TEST_F(OnCard, WithNoCardUnitOrHostTheProgramRunsAsItWould) {
    const auto runs = [](const Result &result, const std::string &out, const char *warning) {
        EXPECT_EQ(result.status, 0);
        EXPECT_EQ(result.out, out);
        EXPECT_PRED_FORMAT2(IsSubstring, warning, result.err);
    };
    runs(run_on("auto"), "unset\n", "no visible device");
    options.env["LISTED_CARDS"] = "10 10";
    runs(run_on("auto", "1,0"), "1,0\n", "no visible device");
    install("10 10");
    runs(run_on("auto", ""), "\n", "no visible device");
    options.env["HETSCHED_HOST"] = host.dir().file("none");
    runs(run_on("gpu1", "0,1"), "0,1\n", "no effect without a host");
}

TEST_F(OnCard, ARunThatIsStuckWhileChoosingDoesNotStopOthers) {
    install("10");
    const auto stuck = detail::connect_shared().connection;
    auto setup = detail::sized<hetsched_setup>();
    setup.affinity[HETSCHED_KIND_CUDA] = 1;
    detail::set_text(setup.name, "run --on: choosing");
    ASSERT_EQ(stuck->call(HETSCHED_SETUP, &setup), 0);
    const auto began = std::chrono::steady_clock::now();
    EXPECT_EQ(run_on("auto").out, "0\n");
    EXPECT_GE(std::chrono::steady_clock::now() - began, 2s);
}

TEST_F(OnCard, TheProgramGetsNoDescriptorOrChildFromIt) {
    install("10");
    for (const Words &look :
         {Words{"ls", "/proc/self/fd"}, Words{"cat", "/proc/thread-self/children"}}) {
        EXPECT_EQ(support::run(under_run(look, {"--on", "auto"}), options).out,
                  support::run(look).out);
    }
}

TEST_F(OnCard, LaunchesReachTheChosenUnitAndEndTheReservation) {
    if (const std::string reason = cuda::missing(); !reason.empty()) {
        GTEST_SKIP() << reason;
    }
    options.env["LD_LIBRARY_PATH"] = built("tests/cuda-double");
    options.env["CUDA_VISIBLE_DEVICES"] = "0,1";
    ASSERT_EQ(host.ctl({"unit", "scan"}, options).status, 0);
    const Process program = Process::spawn(
        under_run({built("tests/cuda-launcher"), "loop", "1000", "1"}, {"--on", "gpu1", "--stats"}),
        options);
    ASSERT_TRUE(program.prints("ready")) << program.err();
    EXPECT_TRUE(eventually([&] { return grants(host, "gpu1") > 0 && reservations() == 0; }));
    EXPECT_TRUE(program.running());
    EXPECT_EQ(grants(host, "gpu0"), 0U);
}

/// Two platforms: Oclgrind, which calls itself a GPU, is gpu0, and PoCL's devices are opencl0 and
/// opencl1.
class OnOpenCl : public testing::Test {
  protected:
    void SetUp() override {
        const std::string vendors = host.dir().file("vendors");
        std::filesystem::create_directory(vendors);
        std::filesystem::copy("/etc/OpenCL/vendors/pocl.icd", vendors);
        support::write_file(vendors + "/oclgrind.icd", "/usr/lib/oclgrind/liboclgrind-rt-icd.so\n");
        options.env = {{"OCL_ICD_VENDORS", vendors},
                       {"POCL_DEVICES", "basic pthread"},
                       {"CUDA_VISIBLE_DEVICES", ""}};
        ASSERT_EQ(host.ctl({"unit", "scan"}, options).status, 0);
    }

    /// Every way of taking the first device gives the one with this in its name.
    void expect_first(const std::string &on, const std::string &name) {
        const Result result =
            support::run(under_run({built("tests/first-device")}, {"--on", on}), options, 5min);
        EXPECT_EQ(result.status, 0) << result.err;
        std::istringstream lines(result.out);
        std::string line;
        for (int way = 0; way < 5 && std::getline(lines, line); ++way) {
            EXPECT_PRED_FORMAT2(IsSubstring, name, line) << "way " << way;
        }
        EXPECT_TRUE(result.out.ends_with("\n3 devices\n")) << result.out;
    }

    const Host host;
    Options options;
};

TEST_F(OnOpenCl, TheChosenDeviceComesFirstAndIsCharged) {
    for (const auto &[unit, name] : {std::pair{"opencl1", "pthread"}, std::pair{"opencl0", "basic"},
                                     std::pair{"gpu0", "Oclgrind"}}) {
        EXPECT_EQ(grants(host, unit), 0U);
        expect_first(unit, name);
        EXPECT_GT(grants(host, unit), 0U) << unit;
    }
}

TEST_F(OnOpenCl, AutoPrefersAGpuAndAvoidsDrainingDevices) {
    expect_first("auto", "Oclgrind");
    host.must({"unit", "remove", "gpu0"});
    host.must({"unit", "drain", "opencl0"});
    expect_first("auto", "pthread");
}

TEST_F(OnOpenCl, HetschedInsideTheProgramGivesDevicesTheSameIdentities) {
    const Words scan{built("tests/first-device"), "identities"};
    const std::string direct = support::run(scan, options).out;
    EXPECT_PRED_FORMAT2(IsSubstring, "Language:1 pthread", direct);
    EXPECT_EQ(support::run(under_run(scan, {"--on", "opencl1"}), options).out, direct);
}

} // namespace
} // namespace hetsched::test
