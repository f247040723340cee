// SPDX-License-Identifier: MIT
// A host that finds one of its own invariants broken.
#include "faults/fixture.hpp"
#include "serve/server.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/klog.h>

namespace hetsched::faults {
namespace {

constexpr const char *injector = "/sys/kernel/debug/hetsched/inject_fault";

/// `hetsched-ctl serve` cannot be made to inject a fault, so this is the same host in a program
/// that does so on SIGUSR1.
int serve_with_injection(const std::string &address) {
    static std::atomic<bool> wanted;
    std::signal(SIGUSR1, [](int) { wanted = true; });
    serve::Server server;
    server.listen(address);
    static_cast<void>(write(STDOUT_FILENO, "ready\n", 6) < 0);
    server.run([&] {
        if (wanted.exchange(false)) {
            server.inject_fault();
        }
    });
    return 0;
}

class Bug : public OnHost {
  protected:
    void SetUp() override {
        if (!host.is_kernel()) {
            host.kill_serve();
            server_ = Process::fork([&] { return serve_with_injection(host.address()); });
            ASSERT_TRUE(server_->prints("ready")) << server_->err();
        }
    }

    void inject() const {
        if (host.is_kernel()) {
            support::write_file(injector, "1");
        } else {
            server_->signal(SIGUSR1);
        }
    }

    [[nodiscard]] long warnings() const {
        std::string log = host.is_kernel() ? std::string(1 << 20, '\0') : server_->err();
        if (host.is_kernel()) {
            constexpr int read_all = 3;
            log.resize(std::max(klogctl(read_all, log.data(), static_cast<int>(log.size())), 0));
        }
        long count = 0;
        for (std::size_t at = 0; (at = log.find("hetsched: bug", at)) != std::string::npos; ++at) {
            ++count;
        }
        return count;
    }

    void restart() {
        if (host.is_kernel()) {
            host.shut_down();
        } else {
            server_->signal(SIGKILL);
            static_cast<void>(server_->finish());
        }
        host.restart();
    }

  private:
    std::optional<Process> server_;
};

TEST_F(Bug, LetsEveryJobGoSaysWhyAndEndsWithARestart) {
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)};
    const Job holder(spec);
    ASSERT_TRUE(holder.hang());
    const Job first(spec);
    const Job second(spec);
    ASSERT_TRUE(host.becomes(first.pid(), HETSCHED_STATE_WAITING));
    ASSERT_TRUE(host.becomes(second.pid(), HETSCHED_STATE_WAITING));
    EXPECT_TRUE(host.status().at("fault").is_null());
    const long earlier = warnings();

    inject();
    EXPECT_TRUE(first.advances());
    EXPECT_TRUE(second.advances());
    inject();
    const Job newcomer(spec);
    EXPECT_TRUE(newcomer.advances());
    holder.unhang();
    EXPECT_TRUE(holder.advances());

    const nlohmann::json status = host.status();
    EXPECT_EQ(status.at("off"), true);
    EXPECT_EQ(status.at("fault"), "hs_fair_pick: !first");
    EXPECT_EQ(status.at("units").size(), 1U);
    EXPECT_TRUE(contains(host.must({"status"}), "hs_fair_pick"));
    // Starting PoCL takes too long in the debug guest.
    const support::Result doctor = host.ctl({"doctor"}, {.env = {{"OCL_ICD_VENDORS", "none.icd"}}});
    EXPECT_TRUE(contains(doctor.out, "hs_fair_pick")) << doctor.status << doctor.err;
    const support::Result on = host.ctl({"on"});
    EXPECT_EQ(on.status, 1);
    EXPECT_TRUE(contains(on.err, "doctor")) << on.err;
    EXPECT_EQ(warnings() - earlier, 1);

    restart();
    for (const Job *job : {&holder, &first, &second, &newcomer}) {
        EXPECT_TRUE(host.schedules(job->pid()));
    }
    for (const Job *job : {&holder, &first, &second, &newcomer}) {
        EXPECT_EQ(job->finish(), correct_result);
    }
}

TEST(Injection, IsOnlyForAdministrators) {
    if (TestHost::default_kind() != TestHost::Kind::kernel) {
        GTEST_SKIP() << "no client of serve can inject a fault";
    }
    TestHost host;
    host.add_cpu();
    // Not even with a descriptor that root has opened.
    const int fd = open(injector, O_WRONLY | O_CLOEXEC);
    ASSERT_GE(fd, 0);
    const Process user = Process::fork([&] {
        return setuid(alice) == 0 && open(injector, O_WRONLY) < 0 && write(fd, "1", 1) < 0 ? errno
                                                                                           : 0;
    });
    EXPECT_EQ(user.finish().status, EPERM);
    close(fd);
    EXPECT_TRUE(host.status().at("fault").is_null());
}

} // namespace
} // namespace hetsched::faults
