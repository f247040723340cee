// SPDX-License-Identifier: MIT
#include "containers/podman.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cstring>
#include <ranges>

namespace hetsched::test {
namespace {

/// Its arguments are the root, the driver to mount or nothing, and whether to prefer the image's.
constexpr const char *nvidia_hook = R"sh(#!/bin/sh -e
PATH=/usr/bin:/usr/sbin:/bin:/sbin
if [ -n "$2" ]; then
    mkdir -p "$1/driver" && touch "$1/driver/libcuda.so.570.1"
    exec nsenter -t "$(jq .pid)" -m sh -ec \
        'mount --bind -o ro "$2" "$1/driver/libcuda.so.570.1"; "$0" "$1" "" "$3"' "$0" "$@"
fi
mkdir -p "$1/etc/ld.so.conf.d"
echo 'include /etc/ld.so.conf.d/*.conf' >"$1/etc/ld.so.conf"
echo /driver >"$1/etc/ld.so.conf.d/00-nvcr-1.conf"
if [ "$3" = compat ] && readelf -p .note.cuda.fwd_compatibility \
    "$1"/usr/local/cuda/compat/libcuda.so.*.* | grep -q 'fits 570'; then
    echo /usr/local/cuda/compat >"$1/etc/ld.so.conf.d/00-compat-1.conf"
fi
ln -sf libcuda.so.1 "$1/driver/libcuda.so"
ldconfig -r "$1"
)sh";

void remove_cgroups(const fs::path &path) {
    std::error_code ignored;
    for (const auto &entry : fs::directory_iterator(path, ignored)) {
        if (entry.is_directory()) {
            remove_cgroups(entry);
        }
    }
    rmdir(path.c_str());
}

} // namespace

std::string must_run(const Words &command) {
    const Result result = support::run(command, {}, 2min);
    if (result.status != 0) {
        throw std::runtime_error(command[0] + " failed: " + result.out + result.err);
    }
    return result.out;
}

void WithOwnRun::SetUp() {
    if (unshare(CLONE_NEWNS) != 0 ||
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) {
        GTEST_SKIP() << "a mount namespace needs root: " << std::strerror(errno);
    }
    cover_with_tmpfs("/run");
}

void WithOwnRun::TearDown() {
    // podman cleans up in processes that may outlive the test. They keep the old namespace.
    if (covered_.empty() || unshare(CLONE_NEWNS) != 0) {
        return;
    }
    for (const std::string &folder : std::views::reverse(covered_)) {
        umount2(folder.c_str(), MNT_DETACH);
    }
}

void WithOwnRun::cover_with_tmpfs(const std::string &folder) {
    if (mount("test", folder.c_str(), "tmpfs", 0, "mode=755") != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot cover " + folder);
    }
    covered_.push_back(folder);
}

void Podman::SetUp() {
    WithOwnRun::SetUp();
    if (IsSkipped()) {
        return;
    }
    if (fs::exists("/etc/cdi")) {
        cover_with_tmpfs("/etc/cdi");
    }
    fs::create_directory("/run/cdi");
    fs::create_directory("/run/hooks");
    support::write_file("/run/containers.conf", "[engine]\nlock_type = 'file'\n");
    add_program(opener, "/bin/opener");
    add_program("/bin/cat", "/bin/cat");
    fs::create_directory(root + "/etc");
    has_started_ = true;

    static const Result plain = run_in({}, {"/bin/opener"});
    if (plain.status != 0) {
        GTEST_SKIP() << "podman and runc cannot run a container here: " << plain.err;
    }
    write_cdi_file();
}

void Podman::TearDown() {
    if (has_started_) {
        support::run(podman({"rm", "--all", "--force", "--time=0"}), {}, 2min);
        remove_cgroups("/sys/fs/cgroup" + cgroup);
        for (const auto &hierarchy : fs::directory_iterator("/sys/fs/cgroup")) {
            remove_cgroups(hierarchy.path().string() + cgroup);
        }
    }
    WithOwnRun::TearDown();
}

void Podman::add_file(const std::string &from, const std::string &path) const {
    fs::create_directories(fs::path(root + path).parent_path());
    fs::copy_file(from, root + path, fs::copy_options::overwrite_existing);
    fs::permissions(root + path, fs::perms(0755));
}

void Podman::add_program(const std::string &from, const std::string &path) const {
    add_file(from, path);
    add_libraries(from);
}

void Podman::add_libraries(const std::string &from) const {
    std::istringstream words(must_run({"ldd", from}));
    for (std::string word; words >> word;) {
        if (word.starts_with('/') && !word.ends_with("libcuda.so.1")) {
            add_file(word, word);
        }
    }
}

void Podman::add_text(const std::string &path, const std::string &text) const {
    fs::create_directories(fs::path(root + path).parent_path());
    support::write_file(root + path, text);
}

void Podman::write_cdi_file() const {
    support::write_file("/run/cdi/hetsched.json", host.must({"cdi"}));
}

void Podman::describe_nvidia(const std::string &driver, const std::string &stage,
                             bool prefers_compat) const {
    const std::string hook = scratch.file("nvidia-hook");
    support::write_file(hook, nvidia_hook);
    fs::permissions(hook, fs::perms::owner_all);
    const bool mounts_itself = stage == "prestart";
    nlohmann::json edits;
    edits["hooks"].push_back(
        {{"hookName", stage},
         {"path", hook},
         {"args", {hook, root, mounts_itself ? driver : "", prefers_compat ? "compat" : ""}}});
    if (!mounts_itself) {
        edits["mounts"].push_back({{"hostPath", driver},
                                   {"containerPath", "/driver/libcuda.so.570.1"},
                                   {"options", {"ro", "nosuid", "nodev", "bind"}}});
    }
    const nlohmann::json device{{"name", "all"}, {"containerEdits", edits}};
    const nlohmann::json spec{{"cdiVersion", "0.5.0"},
                              {"kind", "nvidia.com/gpu"},
                              {"devices", nlohmann::json::array({device})}};
    support::write_file("/run/cdi/nvidia.json", spec.dump());
}

Words Podman::podman(const Words &arguments) const {
    Words words{"env",
                "CONTAINERS_CONF=/run/containers.conf",
                "podman",
                "--root=/run/storage",
                "--runroot=/run/state",
                "--tmpdir=/run/libpod",
                "--network-config-dir=/run/networks",
                "--hooks-dir=/run/hooks",
                "--runtime=runc",
                "--storage-driver=vfs",
                "--cgroup-manager=cgroupfs",
                "--events-backend=none"};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
}

// The time-out ends a container whose test has been killed.
Words Podman::container(const Words &flags, const Words &command) const {
    Words words{"run",
                "--network=none",
                "--cgroups=no-conmon",
                "--timeout=600",
                "--ulimit=nofile=1024",
                "--ulimit=nproc=1024",
                "--cgroup-parent=" + cgroup};
    words.insert(words.end(), flags.begin(), flags.end());
    words.insert(words.end(), {"--rootfs", root});
    words.insert(words.end(), command.begin(), command.end());
    return podman(words);
}

Result Podman::run_in(const Words &flags, const Words &command) const {
    return support::run(container(flags, command), {}, 2min);
}

bool Podman::is_scheduled(const Words &flags, const Words &command, const std::string &unit,
                          const std::string &out) const {
    const std::uint64_t before = grants(host, unit);
    const Result result = run_in(flags, command);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out, out);
    EXPECT_EQ(result.err, "");
    return grants(host, unit) > before;
}

std::string Podman::report(const Words &flags) const {
    const Result result = run_in(flags, {"/bin/cat", "/.hetsched/report"});
    return result.out + result.err;
}

} // namespace hetsched::test
