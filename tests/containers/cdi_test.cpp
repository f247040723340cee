// SPDX-License-Identifier: MIT
// `hetsched-ctl cdi`, and the file that the system's service keeps.
#include "containers/podman.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <csignal>

namespace hetsched::test {
namespace {

using nlohmann::json;

const std::string service_file = "/run/cdi/hetsched.json";

json edits_of(const std::string &text) {
    return json::parse(text).at("devices").at(0).at("containerEdits");
}

Result cdi_for(const std::optional<std::string> &host) {
    return support::run({support::program("hetsched-ctl"), "cdi"},
                        {.env = {{"HETSCHED_HOST", host}}});
}

TEST(Cdi, NamesTheModuleOrAFolderWithOnlyTheSocket) {
    const json module = edits_of(cdi_for("kernel").out);
    EXPECT_EQ(module.at("deviceNodes").at(0).at("path"), "/dev/hetsched");
    EXPECT_EQ(module.at("mounts").size(), 1U);

    const Host host(Host::Kind::serve);
    EXPECT_FALSE(fs::exists(host.address() + ".d"));
    const json served = edits_of(cdi_for(fs::relative(host.address())).out);
    EXPECT_FALSE(served.contains("deviceNodes"));
    const fs::path folder = served.at("mounts").at(1).at("hostPath").get<std::string>();
    EXPECT_EQ(folder, fs::canonical(host.address() + ".d"));
    EXPECT_EQ(host.ctl({"status"}, {.env = {{"HETSCHED_HOST", folder / "socket"}}}).status, 0);
}

TEST(Cdi, SaysWhyAHostCannotBeReached) {
    const support::TempDir dir;
    EXPECT_EQ(cdi_for("embedded").status, 2);
    EXPECT_THAT(cdi_for(dir.path()).err, HasSubstr("is not a socket"));
    EXPECT_THAT(cdi_for(dir.file("none/socket")).err, HasSubstr("No such file"));
    fs::create_directory_symlink(dir.path(), dir.file("linked.d"));
    EXPECT_EQ(cdi_for(dir.file("linked")).status, 1);
    fs::create_directory(dir.file("open.d"));
    fs::permissions(dir.file("open.d"), fs::perms::all);
    const Result open = cdi_for(dir.file("open"));
    EXPECT_THAT(open.err, HasSubstr("could replace the socket"));
    EXPECT_EQ(open.out, "");
}

Process start_system_host(const std::string &state) {
    return Process::spawn(
        {support::program("hetsched-ctl"), "serve", "--no-scan", "--state-dir", state},
        {.env = {{"HETSCHED_HOST", std::nullopt}}});
}

TEST_F(WithOwnRun, TheServicesFileFollowsTheModule) {
    cover_with_tmpfs("/dev");
    ASSERT_EQ(mknod("/dev/null", S_IFCHR | 0666, makedev(1, 3)), 0);
    const Process serve = start_system_host(host.dir().file("state"));
    ASSERT_TRUE(eventually([] { return fs::exists(service_file); })) << serve.err();
    const std::string first = support::read_file(service_file);
    EXPECT_EQ(first, cdi_for(std::nullopt).out);
    const auto is_as_at_first = [&] { return support::read_file(service_file) == first; };

    // No driver has this number, as after the module has gone.
    ASSERT_EQ(mknod("/dev/hetsched", S_IFCHR | 0666, makedev(60, 7)), 0);
    ASSERT_TRUE(eventually([&] { return !is_as_at_first(); }));
    EXPECT_EQ(edits_of(support::read_file(service_file)).at("deviceNodes").at(0).at("minor"), 7);
    fs::remove("/dev/hetsched");
    EXPECT_TRUE(eventually(is_as_at_first));

    support::write_file(service_file, "{");
    EXPECT_TRUE(eventually(is_as_at_first));
    fs::rename("/run/cdi", "/run/elsewhere");
    EXPECT_TRUE(eventually(is_as_at_first));
    EXPECT_EQ(fs::status(service_file).permissions(), fs::perms(0644));

    serve.signal(SIGTERM);
    EXPECT_EQ(serve.finish().status, 0);
    EXPECT_TRUE(is_as_at_first());
}

TEST_F(Podman, TheServicesFileWorksWhileItRunsAndAfterItStops) {
    fs::remove(service_file);
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    const Process serve = start_system_host(host.dir().file("state"));
    ASSERT_TRUE(eventually([] { return fs::exists(service_file); })) << serve.err();
    const Options system{.env = {{"HETSCHED_HOST", "/run/hetsched.sock"}}};
    ASSERT_EQ(host.ctl({"unit", "add", "card", "--kind", "cuda"}, system).status, 0);
    EXPECT_EQ(run_in({gate_device}, launch_cuda).out, "10\n");
    EXPECT_GT(json::parse(host.ctl({"status", "--json"}, system).out)["units"][0]["grants"], 0);

    serve.signal(SIGTERM);
    EXPECT_EQ(serve.finish().status, 0);
    EXPECT_EQ(run_in({gate_device}, launch_cuda).out, "10\n");
}

TEST_F(Podman, AContainerStartsWithoutTheNodeOfAModuleThatHasGone) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    json spec = json::parse(support::read_file(service_file));
    spec["devices"][0]["containerEdits"]["deviceNodes"].push_back(
        {{"path", "/dev/hetsched"}, {"type", "c"}, {"major", 1}, {"minor", 3}});
    support::write_file(service_file, spec.dump());
    EXPECT_THAT(run_in({gate_device}, {"/bin/cat", "/dev/hetsched"}).err,
                HasSubstr("No such file"));
}

} // namespace
} // namespace hetsched::test
