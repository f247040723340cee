// SPDX-License-Identifier: MIT
// The OpenCL layer, on real drivers.
#include "fixture.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <unistd.h>

#include <csignal>

namespace hetsched::test {
namespace {

constexpr const char *oclgrind_driver = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
/// Rounds for a kernel of about 1 ms. The gate samples a program that is alone every 5 ms.
constexpr const char *long_enough_to_sample = "500000";

class Layer : public testing::Test {
  protected:
    /// One unit for each of the driver's devices. Only a real deadlock outlasts their hold limit.
    void use(const std::string &driver, unsigned devices = 1) {
        support::write_file(ticks, std::string(4096, '\0'));
        options.env = {{"TICKS", ticks}, {"STEPS", host.dir().path()}};
        if (driver == "oclgrind") {
            options.env["OCL_ICD_VENDORS"] = oclgrind_driver;
            options.env["OCLGRIND_NUM_THREADS"] = options.env["SERIAL"] = "1";
            options.env["ROUNDS"] = "20";
        } else {
            options.env["OCL_ICD_VENDORS"] = "pocl.icd";
            options.env["POCL_DEVICES"] = devices == 2 ? "pthread pthread" : driver;
            options.env["ROUNDS"] = "50000";
        }
        const std::string platform =
            driver == "oclgrind" ? "Oclgrind" : "Portable-Computing-Language";
        for (unsigned i = 0; i < devices; ++i) {
            host.must({"unit", "add", "opencl" + std::to_string(i), "--kind", "opencl",
                       "--identity", "opencl:" + platform + ':' + std::to_string(i), "--slice",
                       "1ms", "--hold-limit", "1h"});
        }
    }

    static Words subject(const std::string &feature) { return {built("tests/subject"), feature}; }

    [[nodiscard]] Process start(const std::string &feature, const Words &flags = {}) const {
        return Process::spawn(under_run(subject(feature), flags), options);
    }

    [[nodiscard]] std::string direct(const std::string &feature) const {
        const Result result = support::run(subject(feature), options, 2min);
        EXPECT_EQ(result.status, 0) << result.err;
        EXPECT_NE(result.out, "");
        return result.out;
    }

    void proceed(const std::string &step) const { support::write_file(host.dir().file(step), ""); }

    [[nodiscard]] bool has_run() const {
        return support::read_file(ticks) != std::string(4096, '\0');
    }

    /// Runs a program that opens `library` with RTLD_LOCAL, and launches under a grant from it.
    void expect_no_second_grant(const std::string &library) {
        options.env["LIBHETSCHED"] = library;
        const Result result = start("own_grant", {"--stats"}).finish();
        ASSERT_EQ(result.status, 0) << result.err;
        EXPECT_EQ(Stats(result.err).before, "");
        EXPECT_EQ(Stats(result.err).launches, 22U);
        EXPECT_EQ(grants(host, "opencl0"), 2U);
    }

    const Host host;
    const std::string ticks = host.dir().file("ticks");
    Options options;
};

struct Case {
    const char *driver;
    const char *feature;
    unsigned launches;
};

class Feature : public Layer, public testing::WithParamInterface<Case> {};

TEST_P(Feature, GivesTheSameOutputAndKeepsOutOfOthersTurns) {
    const auto [driver, feature, launches] = GetParam();
    if (driver == std::string_view("oclgrind") && access(oclgrind_driver, R_OK) != 0) {
        GTEST_SKIP() << "Oclgrind is not installed";
    }
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    if (driver != std::string_view("pthread")) {
        GTEST_SKIP() << "one driver is enough under a sanitizer";
    }
#endif
    use(driver);
    const std::string expected = direct(feature);
    const Process other = yielding_holder("opencl0", ticks);
    const Result result = start(feature, {"--stats"}).finish();
    ASSERT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, expected);

    const Stats stats(result.err);
    EXPECT_EQ(stats.launches, launches);
    EXPECT_EQ(stats.unscheduled, 0U);
    EXPECT_EQ(stats.before.find("hetsched"), std::string::npos) << stats.before;
    EXPECT_GE(grants(host, "opencl0"), 2U);
    // While a callback runs, the gate gives up on work that a loaded machine has only delayed.
    if (feature != std::string_view("callbacks")) {
        EXPECT_EQ(other.out(), "holding\n");
    }
}

std::vector<Case> cases() {
    std::vector<Case> all{{"pthread", "sub_device", 301},
                          {"pthread", "command_buffer", 30},
                          {"basic", "deep_queue", 301},
                          {"basic", "maps", 40}};
    for (const char *driver : {"pthread", "oclgrind"}) {
        all.insert(all.end(), {{driver, "deep_queue", 301},
                               {driver, "user_events", 322},
                               {driver, "unordered", 202},
                               {driver, "callbacks", 357},
                               {driver, "maps", 40},
                               {driver, "released_queues", 210},
                               {driver, "threads", 360},
                               {driver, "errors", 1}});
    }
    return all;
}

INSTANTIATE_TEST_SUITE_P(, Feature, testing::ValuesIn(cases()), [](const auto &one) {
    return std::string(one.param.driver) + '_' + one.param.feature;
});

TEST_F(Layer, TwoJobsThatEachUseTwoDevicesBothFinish) {
    use("pthread", 2);
    const std::string expected = direct("two_devices");
    const std::array jobs{start("two_devices"), start("two_devices")};
    for (const Process &job : jobs) {
        const Result result = job.finish();
        EXPECT_EQ(result.out, expected);
        EXPECT_EQ(result.err, "");
    }
    EXPECT_GT(busy_ns(host, "opencl0"), 0U);
    EXPECT_GT(busy_ns(host, "opencl1"), 0U);
}

TEST_F(Layer, AProgramWaitsForTheUnitAndGivesItBackWithNoFurtherCall) {
    use("pthread");
    const Process first = hog("opencl0");
    const Process program = start("idle", {"--name", "notebook", "--nice", "3"});
    ASSERT_TRUE(host.reaches(program.pid(), "waiting"));
    EXPECT_EQ(task_field(host, program.pid(), "name"), "\"notebook\"");
    EXPECT_EQ(task_field(host, program.pid(), "nice"), std::to_string(std::min(nice(0) + 3, 19)));
    EXPECT_FALSE(has_run());

    first.signal(SIGKILL);
    ASSERT_TRUE(program.prints("launched"));
    EXPECT_TRUE(host.reaches(program.pid(), ""));
    EXPECT_TRUE(has_run());

    const Process second = hog("opencl0");
    proceed("launched");
    EXPECT_TRUE(host.reaches(program.pid(), "waiting"));
    second.signal(SIGKILL);
    EXPECT_EQ(program.finish().status, 0);
}

TEST_F(Layer, LaunchesBehindAUserEventQueueWhenItIsSet) {
    use("pthread");
    const Process first = hog("opencl0");
    const Process program = start("held");
    ASSERT_TRUE(program.prints("enqueued"));
    EXPECT_EQ(host.state(program.pid()), "");

    proceed("enqueued");
    ASSERT_TRUE(host.reaches(program.pid(), "waiting"));
    EXPECT_FALSE(has_run());
    first.signal(SIGKILL);
    EXPECT_EQ(program.finish().status, 0);
}

TEST_F(Layer, AQueueIsBusyUntilItsLastLaunchEnds) {
    use("pthread");
    options.env["ROUNDS"] = "100000000";
    const Process program = start("idle");
    ASSERT_TRUE(program.prints("launched"));
    EXPECT_TRUE(host.reaches(program.pid(), ""));
    EXPECT_EQ(support::read_file(ticks).at(0), 6); // three kernels have started and ended
}

TEST_F(Layer, LaunchesBehindAUserEventDoNotKeepTheirQueueBusy) {
    use("pthread");
    const Process program = start("partly_held");
    ASSERT_TRUE(program.prints("enqueued"));
    EXPECT_TRUE(host.reaches(program.pid(), ""));
    EXPECT_TRUE(has_run());
    proceed("enqueued");
    EXPECT_EQ(program.finish().status, 0);
}

// The charge is sampled. A lane that was late to say "idle" would be charged up to ten times over.
TEST_F(Layer, ALightProgramAloneIsChargedForWhatItUses) {
    use("pthread");
    options.env["ROUNDS"] = long_enough_to_sample;
    const Result result = start("light").finish();
    ASSERT_EQ(result.status, 0) << result.err;
    const double ratio = static_cast<double>(busy_ns(host, "opencl0")) / std::stod(result.out);
    EXPECT_GT(ratio, 0.02); // on a loaded machine, the program also counts its wait for a CPU
    EXPECT_LT(ratio, 3);
}

TEST_F(Layer, ADeepQueueYieldsAgainAndAgainAndDiesOfSignals) {
    use("pthread");
    const Process other = yielding_holder("opencl0", ticks);
    const Process program = start("endless");
    EXPECT_TRUE(eventually([&] { return grants(host, "opencl0") > 40; }));
    EXPECT_EQ(other.out(), "holding\n");
    program.signal(SIGTERM);
    EXPECT_EQ(program.finish().status, 128 + SIGTERM);
}

TEST_F(Layer, AProgramWithAGrantOfItsOwnIsNotGatedAgain) {
    use("pthread");
    expect_no_second_grant(built("lib/libhetsched.so"));
}

TEST_F(Layer, AnOwnGrantIsSeenIfTheLibraryWasLoadedFirst) {
    use("pthread");
    options.env["LOAD_FIRST"] = "1";
    expect_no_second_grant(built("lib/libhetsched.so"));
}

TEST_F(Layer, AnOwnGrantIsSeenWhateverTheLibrarysFileName) {
    use("pthread");
    const std::string copy = host.dir().file("bundled.so");
    support::write_file(copy, support::read_file(built("lib/libhetsched.so")));
    expect_no_second_grant(copy);
}

TEST_F(Layer, AQueuedGateMakesWayForAGrantOfTheProgramsOwn) {
    use("pthread");
    options.env["LIBHETSCHED"] = built("lib/libhetsched.so");
    std::optional holder = hog("opencl0");
    const Process program = start("own_request");
    ASSERT_TRUE(eventually([&] { return host.unit("opencl0").at("tasks").size() == 3; }));
    holder.reset();
    const Result result = program.finish();
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(grants(host, "opencl0"), 2U);
}

TEST_F(Layer, ChildrenAndNestedRunsAreCountedOnce) {
    use("pthread");
    options.env["ROUNDS"] = long_enough_to_sample;
    const std::string script = R"("$1" maps && "$0" run --stats "$1" maps 2>/dev/null)";
    const Result result = support::run(
        under_run({"sh", "-c", script, support::program("hetsched-ctl"), built("tests/subject")},
                  {"--stats"}),
        options);
    ASSERT_EQ(result.status, 0) << result.err;
    const Stats stats(result.err);
    EXPECT_EQ(stats.launches, 80U);
    EXPECT_GT(stats.held, 0);
    EXPECT_LE(stats.held, static_cast<double>(busy_ns(host, "opencl0")) / 1e9 + 0.001);
}

TEST_F(Layer, AScanMadeUnderTheLayerFindsTheUnitThatItUses) {
    use("pthread", 0);
    options.env["ROUNDS"] = long_enough_to_sample;
    const Words scan{support::program("hetsched-ctl"), "unit", "scan"};
    ASSERT_EQ(support::run(under_run(scan), options).status, 0);
    EXPECT_EQ(start("maps").finish().err, "");
    EXPECT_GT(busy_ns(host, "opencl0"), 0U);
}

TEST_F(Layer, ADeviceWithNoUnitIsReportedOnceAndJoinedWhenItHasOne) {
    use("pthread", 0);
    const Process program = start("endless");
    ASSERT_TRUE(eventually([&] { return has_run(); }));
    host.must({"unit", "add", "any", "--kind", "opencl"});
    EXPECT_TRUE(host.reaches(program.pid(), "running"));
    EXPECT_EQ(program.err(), "hetsched: subject runs unscheduled: the host has no unit for its "
                             "device opencl:Portable-Computing-Language:0; add it with "
                             "`hetsched-ctl unit scan`.\n");
}

TEST_F(Layer, AProgramStartsBeforeItsHostAndOutlivesIt) {
    use("pthread", 0);
    Host own(Host::Kind::serve);
    own.kill_serve();
    const Process program = start("endless");
    ASSERT_TRUE(eventually([&] { return has_run(); }));
    const std::string err = program.err();
    EXPECT_NE(err.find("hetsched-ctl serve"), std::string::npos);
    EXPECT_EQ(std::ranges::count(err, '\n'), 1) << err;

    for (const char *name : {"before", "after"}) {
        own.restart_serve();
        own.must({"unit", "add", name, "--kind", "opencl"});
        EXPECT_TRUE(own.reaches(program.pid(), "running")) << name;
    }
}

} // namespace
} // namespace hetsched::test
