// SPDX-License-Identifier: MIT
// metrics, trace and doctor on both hosts, and the module's tracepoints and fdinfo.
#include "ctl/fixture.hpp"

#include <sys/mount.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace hetsched::ctl::test {
namespace {

struct Watching : WithHost {
    /// The value of the series that begins with these words; -1 if there is none.
    double metric(const std::string &series) {
        const std::string text = host.must({"metrics"});
        const auto line = text.find("\nhetsched_" + series);
        return line == std::string::npos ? -1 : std::stod(text.substr(text.find("} ", line) + 2));
    }

    Process start_trace(const std::string &file) {
        auto tracer = Process::spawn({program("hetsched-ctl"), "trace", file});
        EXPECT_TRUE(eventually([&] { return contains(tracer.err(), "recording"); }));
        return tracer;
    }

    const std::string mine = "{unit=\"dev\",uid=\"" + std::to_string(geteuid()) + '"';
};

TEST_F(Watching, AUsersCountersOutliveTheirTasks) {
    add_dev({"--hold-limit", "1h"});
    EXPECT_EQ(metric("unit_grants_total{unit=\"dev\"}"), 0);
    {
        const auto first = holder({.behaviour = Client::ignores});
        const auto second = waiter();
        EXPECT_EQ(metric("unit_waiting_tasks{unit=\"dev\"}"), 1);
        EXPECT_EQ(metric("user_waiting_tasks" + mine), 1);
        const double waited = metric("user_wait_seconds_total" + mine);
        EXPECT_GT(metric("user_wait_seconds_total" + mine), waited);
        host.must({"revoke", "--pid", std::to_string(first.pid())});
        ASSERT_TRUE(second.prints("granted"));
    }
    ASSERT_TRUE(eventually([&] { return metric("user_running_tasks" + mine) == 0; }));
    EXPECT_EQ(metric("user_grants_total" + mine), 2);
    EXPECT_EQ(metric("user_revocations_total" + mine), 1);
    EXPECT_GT(metric("user_busy_seconds_total" + mine), 0);
    EXPECT_EQ(metric("user_busy_seconds_total" + mine), metric("unit_busy_seconds_total"));
}

TEST_F(Watching, PromtoolAcceptsTheMetrics) {
    if (host.is_kernel() || run({"promtool", "--version"}).status != 0) {
        GTEST_SKIP() << "promtool is not installed, or would run under emulation";
    }
    add_dev();
    const auto job = holder();
    const auto result = run({"bash", "-o", "pipefail", "-c",
                             "\"$0\" metrics | promtool check metrics", program("hetsched-ctl")});
    EXPECT_EQ(result.status, 0) << result.out << result.err;
}

TEST_F(Watching, ATraceHasEachGrantWaitAndRevocation) {
    add_dev({"--hold-limit", "1h"});
    const auto first = holder({.name = "before\033[0m", .behaviour = Client::ignores});
    const std::string file = host.dir().file("trace.json");
    const auto tracer = start_trace(file);
    const auto second = waiter({.name = "during"});
    host.must({"revoke", "--pid", std::to_string(first.pid())});
    ASSERT_TRUE(second.prints("granted"));
    tracer.signal(SIGINT);
    ASSERT_EQ(tracer.finish().status, 0);

    std::map<std::string, std::vector<json>> events;
    const json trace = json::parse(read_file(file));
    for (const json &event : trace["traceEvents"]) {
        events[event.value("cat", "")].push_back(event);
    }
    const auto &grants = events["grant"];
    ASSERT_EQ(grants.size(), 2U);
    EXPECT_EQ(grants[0]["name"], "before\\x1b[0m");
    EXPECT_EQ(grants[0]["ts"], 0);
    EXPECT_EQ(grants[1]["args"]["pid"], second.pid());
    EXPECT_EQ(grants[0]["tid"], grants[1]["tid"]);
    EXPECT_EQ(grants[0]["dur"], grants[1]["ts"]);
    ASSERT_EQ(events["wait"].size(), 1U);
    EXPECT_EQ(events["wait"][0]["name"], "waiting for dev");
    ASSERT_EQ(events["revoke"].size(), 1U);
    EXPECT_EQ(events["revoke"][0]["name"], "lost dev: by an administrator");
}

TEST_F(Watching, ATraceCanBeAPicture) {
    add_dev();
    const auto job = holder({.name = "<b>&"});
    const std::string file = host.dir().file("trace.svg");
    host.must({"trace", file, "--time", "20ms"});
    EXPECT_TRUE(contains(read_file(file), "<svg"));
    EXPECT_TRUE(contains(read_file(file), "&lt;b&gt;&amp;"));
    EXPECT_TRUE(exits_with(host.ctl({"trace", host.dir().file("no/such")}), 2, "cannot write"));
}

TEST_F(Watching, DoctorSaysWhatToDoAboutEachThingMissing) {
    if (host.is_kernel()) {
        GTEST_SKIP() << "starting OpenCL takes too long under emulation";
    }
    const auto alone = without_host({"doctor"});
    EXPECT_EQ(alone.status, 0);
    EXPECT_TRUE(contains(alone.out, "missing  host"));
    EXPECT_TRUE(contains(alone.out, "hetsched-ctl serve"));
    EXPECT_TRUE(contains(alone.out, "fair-class patch"));

    EXPECT_TRUE(contains(host.must({"doctor"}), "missing  unit cpu"));
    host.must({"unit", "scan"});
    const std::string scanned = host.must({"doctor"});
    EXPECT_TRUE(contains(scanned, "ok       host: serve"));
    EXPECT_TRUE(contains(scanned, "ok       opencl back end"));
    EXPECT_TRUE(contains(scanned, "missing  parking for OpenCL"));
    EXPECT_FALSE(contains(scanned, "missing  unit"));
}

TEST_F(Watching, TheModuleHasFdinfoAndTracepoints) {
    if (!host.is_kernel()) {
        GTEST_SKIP() << "only the module has them";
    }
    const std::string tracing = "/sys/kernel/tracing";
    mount("tracefs", tracing.c_str(), "tracefs", 0, nullptr);
    if (read_file(tracing + "/tracing_on").empty()) {
        GTEST_SKIP() << "this kernel has no tracing";
    }
    add_dev({"--hold-limit", "1h"});
    // QEMU can crash a guest that patches its code while another CPU runs.
    const auto enable = [&](const char *value) {
        write_file("/sys/devices/system/cpu/cpu1/online", "0");
        write_file(tracing + "/events/hetsched/enable", value);
        write_file("/sys/devices/system/cpu/cpu1/online", "1");
    };
    enable("1");
    const auto job = holder({.behaviour = Client::ignores});
    const std::string pid = std::to_string(job.pid());
    const std::string fdinfo = run({"sh", "-c", "cat /proc/" + pid + "/fdinfo/*"}).out;
    EXPECT_TRUE(contains(fdinfo, "hetsched-state:\trunning\nhetsched-unit:\tdev\n"));
    EXPECT_TRUE(contains(fdinfo, "hetsched-switches:\t1\n"));

    host.must({"revoke", "--pid", pid});
    enable("0");
    const std::string trace = read_file(tracing + "/trace");
    for (const std::string event : {"enqueue", "grant", "revoke", "yield"}) {
        EXPECT_TRUE(contains(trace, "hetsched_" + event + ": task="));
    }
    EXPECT_TRUE(contains(trace, "pid=" + pid + " uid=0 unit=dev"));
    EXPECT_NE(read_file(tracing + "/events/hetsched/hetsched_migrate/format"), "");
}

} // namespace
} // namespace hetsched::ctl::test
