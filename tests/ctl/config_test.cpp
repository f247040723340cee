// SPDX-License-Identifier: MIT
// The configuration file, through `apply` and `serve --config`.
#include "base/fd.hpp"
#include "base/wire.hpp"
#include "ctl/fixture.hpp"

#include <linux/hetsched.h>
#include <sys/socket.h>

#include <cstring>
#include <utility>

namespace hetsched::ctl::test {
namespace {

constexpr const char *good = "# A comment, and a blank line.\n"
                             "\n"
                             "unit rig --kind custom --slots=3 --identity 'serial 7' # why\r\n"
                             "\tunit dev --slice 20ms --overrun wait\n"
                             "weight --user 61001 300\n"
                             "weight 20 --cgroup \"/a b/c#\"";

class Apply : public WithHost {
  protected:
    std::string file(const std::string &contents) {
        std::string path = host.dir().file("test.conf");
        write_file(path, contents);
        return path;
    }

    std::string settings() { return host.must({"unit", "list"}) + host.status()["rules"].dump(); }
};

TEST_F(Apply, SetsWhatTheFileNamesAndNothingElse) {
    add_dev({"--slots", "2"});
    host.must({"weight", "--user", "61002", "7"});
    EXPECT_EQ(host.must({"apply", file(good)}), "change unit dev\nadd unit rig\n"
                                                "give user 61001 the weight 300\n"
                                                "give cgroup /a b/c# the weight 20\n");
    EXPECT_EQ(host.unit("rig")["slots"], 3);
    EXPECT_EQ(host.unit("rig")["identity"], "serial 7");
    EXPECT_EQ(host.unit("dev")["slice_ns"], 20'000'000);
    EXPECT_EQ(host.unit("dev")["slots"], 2);
    EXPECT_EQ(host.status()["weights"].size(), 3U);

    host.must({"apply", file("weight --user 61002 --forget")});
    EXPECT_EQ(host.status()["weights"].size(), 2U);
}

TEST_F(Apply, APartyMayHaveALineForEachSettingAndUnit) {
    const std::string path = file("priority --group 61003 30%\n"
                                  "limit --group 61003 --time '12,5 %' --unit rig\n"
                                  "limit --group 61003 --time=50%\n"
                                  "weight --group 61003 --unit rig 7\n"
                                  "unit rig --kind custom\n");
    const Result check = without_host({"apply", "--check", path});
    const Result result = host.ctl({"apply", path});
    EXPECT_EQ(result.out, "add unit rig\n"
                          "give group 61003 the priority 30%\n"
                          "give group 61003 the time limit 12.5% on rig\n"
                          "give group 61003 the time limit 50%\n"
                          "give group 61003 the weight 7 on rig\n");
    for (const std::string &warnings : {check.err, result.err}) {
        EXPECT_TRUE(contains(warnings, "above its time limit on rig"));
        EXPECT_FALSE(contains(warnings, "such a unit")) << "the file adds it";
    }
    EXPECT_EQ(host.must({"apply", path}), "nothing to change\n");
    EXPECT_EQ(host.must({"apply", file("limit --group 61003 --unit rig --forget")}),
              "forget the time limit of group 61003 on rig\n");
    EXPECT_EQ(host.status()["rules"].size(), 3U);
}

TEST_F(Apply, AValueAfterAnEqualsSignMayBeEmptyOrLookLikeAnOption) {
    host.must({"apply",
               file("unit a --identity= --kind custom\nunit b --identity=--slots --kind custom")});
    EXPECT_EQ(host.unit("a")["identity"], "");
    EXPECT_EQ(host.unit("b")["identity"], "--slots");
}

TEST_F(Apply, AgainDisturbsNobody) {
    add_dev();
    const Process job = holder();
    host.must({"apply", file(good)});
    const std::string before = settings();
    EXPECT_EQ(host.must({"apply", file(good)}), "nothing to change\n");
    EXPECT_EQ(settings(), before);
    EXPECT_EQ(host.state(job.pid()), "running");
    EXPECT_EQ(host.unit("dev")["revocations"], 0);
}

TEST_F(Apply, ScansWhereverTheLineStands) {
    const std::string path = file("unit cpu --slots 77\nscan\n");
    EXPECT_TRUE(contains(host.must({"apply", path}), "add unit cpu\n"));
    EXPECT_EQ(host.unit("cpu")["slots"], 77);
    EXPECT_EQ(host.must({"apply", path}), "nothing to change\n");
}

TEST_F(Apply, NamesAScannedDeviceByItsIdentity) {
    host.must({"unit", "scan"});
    const json device = host.unit("opencl0");
    if (device.is_null()) {
        GTEST_SKIP() << "there is no OpenCL device";
    }
    host.must({"unit", "remove", "opencl0"});
    EXPECT_EQ(host.must({"apply", file("scan\nunit left --kind opencl --identity '" +
                                       device["identity"].get<std::string>() + "'")}),
              "add unit left\n");
}

TEST_F(Apply, AMistakeNamesItsLineAndChangesNothing) {
    add_dev();
    host.must({"unit", "add", "old", "--kind", "custom"});
    const std::string before = settings();
    const std::pair<std::string, const char *> mistakes[] = {
        {"units x", "a line cannot begin with 'units'"},
        {"scan now", "there is no use for 'now'"},
        {"unit", "NAME is missing"},
        {"unit ''", "a unit cannot be named ''"},
        {"unit x", "there is no unit x"},
        {"unit x --kind gpu", "there is no kind 'gpu'"},
        {"unit x --kind cpu --slot 2", "there is no option '--slot'"},
        {"unit x --help", "there is no option '--help'"},
        {"unit --kind cpu -- x", "there is no option '--'"},
        {"unit x --kind cpu --slots", "--slots has no value"},
        {"unit x --kind --slots 2", "--kind has no value"},
        {"unit x --kind cpu --kind cpu", "--kind is given more than once"},
        {"unit x --kind cpu --no-group=1", "--no-group takes no value"},
        {"unit x --kind cpu --no-group=true", "--no-group takes no value"},
        {"unit x --kind cpu --slots 4000000000", "--slots cannot be 4000000000"},
        {"unit x --kind cpu --slice 10", "--slice cannot be '10'"},
        {"unit x --kind cpu --identity 'serial 7'", "unit rig has that identity"},
        {"unit x --identity 'open", "a quotation is not closed"},
        {"unit old --max-slice 1ms", "--max-slice 1ms is shorter"},
        {"unit old --kind fpga", "unit old has other kinds"},
        {"unit dev --slots 2", "line 4 is about unit dev too"},
        {"weight --user 61001 1", "line 5 is about user 61001 too"},
        {"weight --user 61002 -1", "the weight cannot be '-1'"},
        {"weight --user no-such-user 1", "there is no user"},
        {"weight --cgroup a 1", "the cgroup 'a' does not begin"},
        {"weight", "a weight belongs to"},
        {"priority --user 0 0.3", "the priority cannot be '0.3'"},
        {"limit --user 0 --time 30 %", "there is a space before '%'"},
        {"limit --user 0 --memory 1", "--memory cannot be '1'"},
        {"limit --user 0 --space 1G", "there is no option '--space'"},
        {std::string("scan\0", 5), "the line has a zero byte"}};
    for (const auto &[line, cause] : mistakes) {
        const std::string path = file(good + ("\n" + line));
        EXPECT_TRUE(exits_with(host.ctl({"apply", path}), 2, path + ":7: " + cause));
    }
    EXPECT_EQ(settings(), before);
}

TEST_F(Apply, ALineMayEndInAnyWay) {
    for (const std::string end : {"\n", "\r\n", "\r", "\n\ufeff"}) {
        std::string lines = "\ufeff# The lab" + end;
        lines += "weight --user 61001\u00a0300" + end;
        EXPECT_EQ(host.must({"apply", "--check", file(lines)}),
                  "would give user 61001 the weight 300\n");
        EXPECT_TRUE(exits_with(host.ctl({"apply", file(lines + "oops")}), 2, "test.conf:3: "));
    }
}

TEST_F(Apply, RefusesMoreThanTheHostHasRoomFor) {
    const unsigned room = host.status()["limits"]["units"];
    std::string lines;
    for (unsigned i = 0; i <= room; ++i) {
        lines += "unit u" + std::to_string(i) + " --kind custom\n";
    }
    EXPECT_TRUE(exits_with(host.ctl({"apply", file(lines)}), 2,
                           ":" + std::to_string(room + 1) + ": the host has room for"));
    EXPECT_TRUE(host.status()["units"].empty());
}

Fd listen_at(const std::string &path) {
    Fd listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const sockaddr_un address = wire::address(path).value();
    EXPECT_EQ(bind(listener.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address),
              0);
    EXPECT_EQ(listen(listener.get(), 1), 0);
    return listener;
}

/// Passes one client's calls on to `serve`, and runs `before_first_add` before the first that adds
/// a unit. With `as_release_1_0`, it hides the host's support for rules.
void relay(const Fd &listener, const std::string &to, std::function<void()> before_first_add,
           bool as_release_1_0 = false) {
    const Fd client(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const Fd server(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const sockaddr_un address = wire::address(to).value();
    ASSERT_EQ(connect(server.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address),
              0);
    std::vector<char> message(1 << 20);
    for (ssize_t size = 0; (size = recv(client.get(), message.data(), message.size(), 0)) > 0;) {
        wire::Request request{};
        std::memcpy(&request, message.data(), sizeof request);
        if (request.command == HETSCHED_UNIT_ADD && before_first_add) {
            std::exchange(before_first_add, nullptr)();
        }
        request.thread = gettid();
        std::memcpy(message.data(), &request, sizeof request);
        ASSERT_EQ(send(server.get(), message.data(), size, 0), size);
        size = recv(server.get(), message.data(), message.size(), 0);
        if (as_release_1_0) {
            EXPECT_NE(request.command, HETSCHED_RULE_SET);
        }
        if (as_release_1_0 && request.command == HETSCHED_INFO) {
            hetsched_info info{};
            char *in_reply = message.data() + size - sizeof info;
            std::memcpy(&info, in_reply, sizeof info);
            info.features &=
                ~(HETSCHED_FEATURE_RULES | HETSCHED_FEATURE_FOOTPRINTS | HETSCHED_FEATURE_PATTERNS);
            std::memcpy(in_reply, &info, sizeof info);
        }
        ASSERT_EQ(send(client.get(), message.data(), size, 0), size);
    }
}

TEST_F(Apply, TakesItAllBackIfTheHostRefusesTheLastChange) {
    if (host.is_kernel()) {
        GTEST_SKIP() << "the relay needs a socket";
    }
    add_dev();
    host.must({"weight", "--user", "61001", "7"});
    const std::string path = host.dir().file("relay");
    const Fd listener = listen_at(path);
    const std::string before = settings();

    const Process apply = Process::spawn(
        {program("hetsched-ctl"), "apply",
         file(std::string(good) + "\nlimit --user 61001 --time 5%\nunit taken --kind custom")},
        {.env = {{"HETSCHED_HOST", path}}});
    relay(listener, host.address(), [&] {
        EXPECT_NE(settings(), before);
        host.must({"unit", "add", "taken", "--kind", "cpu"});
    });
    EXPECT_TRUE(exits_with(apply.finish(), 2, "add unit taken"));
    host.must({"unit", "remove", "taken"});
    EXPECT_EQ(settings(), before);
}

TEST_F(Apply, AHostWithoutRulesKeepsItsWeightsAndRefusesTheRestByName) {
    if (host.is_kernel()) {
        GTEST_SKIP() << "the relay needs a socket";
    }
    const std::string path = host.dir().file("relay");
    const Fd listener = listen_at(path);
    const auto on_old_host = [&](Words words) {
        words.insert(words.begin(), program("hetsched-ctl"));
        const Process ctl = Process::spawn(words, {.env = {{"HETSCHED_HOST", path}}});
        relay(listener, host.address(), nullptr, true);
        return ctl.finish();
    };
    EXPECT_EQ(on_old_host({"weight", "--user", "61001", "7"}).status, 0);
    for (const Words &words :
         std::vector<Words>{{"priority", "--user", "0", "5%"},
                            {"weight", "--group", "0", "5"},
                            {"weight", "--user", "0", "--unit", "dev", "5"},
                            {"apply", file("weight --user 61001 8\nlimit --user 0 --time 5%")}}) {
        EXPECT_TRUE(exits_with(on_old_host(words), 1, "host is from before release 1.1"));
    }
    EXPECT_TRUE(
        exits_with(on_old_host({"weight", "--cgroup", "/a*", "5"}), 1, "too old to know patterns"));
    const char *too_old = "too old to count programs' memory";
    EXPECT_TRUE(exits_with(on_old_host({"park", std::to_string(getpid())}), 1, too_old));
    EXPECT_TRUE(exits_with(
        on_old_host({"unit", "add", "a", "--kind", "cuda", "--park-after", "1s"}), 2, too_old));
    EXPECT_EQ(on_old_host({"status"}).status, 0);
    EXPECT_EQ(on_old_host({"weight"}).out, "WEIGHT  TYPE  NAME\n     7  user  61001\n");
}

TEST_F(Apply, TakesAsManyPatternsAsTheHostHolds) {
    std::string lines;
    for (int i = 0; i < 64; ++i) {
        lines += R"(weight --cgroup /a\x2d*)" + std::to_string(i) + " 5\n";
    }
    const char *too_many = "65 patterns for cgroups, and a host holds at most 64";
    EXPECT_TRUE(exits_with(host.ctl({"apply", file(lines + "weight --cgroup /? 5")}), 2, too_many));
    host.must({"apply", file(lines)});
    EXPECT_TRUE(contains(host.must({"weight"}), R"(5  cgroup  /a\\x2d*63)"));
    EXPECT_TRUE(exits_with(host.ctl({"weight", "--cgroup", "/?", "5"}), 2, too_many));
}

TEST_F(Apply, RefusesWhatIsNoFileOfText) {
    EXPECT_TRUE(exits_with(host.ctl({"apply", host.dir().file("absent")}), 2, "No such file"));
    EXPECT_TRUE(exits_with(host.ctl({"apply", host.dir().path()}), 2, "Is a directory"));
    EXPECT_TRUE(exits_with(host.ctl({"apply", "/dev/zero"}), 2, "is longer than"));
}

TEST_F(Apply, CheckChangesNothingAndNeedsNoHost) {
    add_dev();
    const std::string before = settings();
    EXPECT_TRUE(contains(host.must({"apply", "--check", file(good)}), "would change unit dev\n"));
    EXPECT_EQ(settings(), before);

    EXPECT_TRUE(exits_with(without_host({"apply", "--check", file(good)}), 2, ":4: there is no"));
    const std::string path = file("unit a --kind cpu");
    EXPECT_EQ(without_host({"apply", "--check", path}).out, "a new host would add unit a\n");
    EXPECT_EQ(without_host({"apply", path}).status, 1);
}

TEST_F(Apply, TheShippedFileIsGoodAndSoAreItsExamples) {
    std::string shipped = read_file("packaging/hetsched.conf");
    ASSERT_FALSE(shipped.empty()) << "run this from the checkout";
    EXPECT_TRUE(contains(host.must({"apply", "--check", file(shipped)}), "would add unit cpu\n"));

    host.must({"unit", "add", "gpu0", "--kind", "cuda"});
    for (const char *example : {"\n#unit", "\n#weight", "\n#priority", "\n#limit"}) {
        for (std::size_t at = 0; (at = shipped.find(example)) != shipped.npos;) {
            shipped.erase(at + 1, 1);
        }
    }
    EXPECT_TRUE(contains(host.must({"apply", file(shipped)}), "change unit gpu0\n"));
}

TEST(ServeWithConfig, HasItAllWhenItSaysThatItIsReady) {
    const TempDir dir;
    write_file(dir.file("conf"), "unit rig --kind custom\nweight --user 61001 300\n"
                                 "limit --user 61001 --time 25%\n");
    const Fd manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    const sockaddr_un address = wire::address(dir.file("notify")).value();
    ASSERT_EQ(bind(manager.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address), 0);

    const Options options{
        .env = {{"HETSCHED_HOST", dir.file("socket")}, {"NOTIFY_SOCKET", dir.file("notify")}}};
    const std::string ctl = program("hetsched-ctl");
    const Process serve = Process::spawn({ctl, "serve", "--config", dir.file("conf")}, options);
    char message[32] = {};
    ASSERT_TRUE(eventually([&] { return recv(manager.get(), message, 31, MSG_DONTWAIT) > 0; }));
    EXPECT_STREQ(message, "READY=1");

    const json status = json::parse(run({ctl, "status", "--json"}, options).out);
    ASSERT_EQ(status["units"].size(), 1U);
    EXPECT_EQ(status["units"][0]["name"], "rig");
    EXPECT_EQ(status["weights"][0]["weight"], 300);
    EXPECT_EQ(status["rules"][1]["value"], 0.25);
}

TEST(ServeWithConfig, DoesNotStartOnAMistake) {
    const TempDir dir;
    write_file(dir.file("conf"), "unit rig --kind custom\nunit gpu9 --slots two\n");
    Words words{"serve", "--socket", dir.file("socket"), "--config", dir.file("conf")};
    EXPECT_TRUE(exits_with(without_host(words), 2, "conf:2: --slots cannot be"));
    words.emplace_back("--no-scan");
    EXPECT_TRUE(exits_with(without_host(words), 2, "leave out --no-scan"));
}

} // namespace
} // namespace hetsched::ctl::test
