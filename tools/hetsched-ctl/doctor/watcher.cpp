// SPDX-License-Identifier: MIT
#include "hetsched-ctl/doctor/watcher.hpp"

#include "control/errors.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace hetsched::ctl {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> null_separated(const fs::path &path) {
    std::vector<std::string> items;
    std::ifstream file(path);
    for (std::string item; std::getline(file, item, '\0');) {
        items.push_back(item);
    }
    return items;
}

/// Another user's environment cannot be read. Then the host's owner stands for it.
bool watches(const fs::path &process, const Host &host) {
    constexpr std::string_view variable = "HETSCHED_HOST=";
    const std::string address = host.is_kernel() ? detail::device_path : host.address();
    if (access((process / "environ").c_str(), R_OK) != 0) {
        struct stat own {};
        struct stat hosts {};
        return stat(process.c_str(), &own) == 0 && stat(address.c_str(), &hosts) == 0 &&
               own.st_uid == hosts.st_uid;
    }
    std::string setting;
    for (const std::string &item : null_separated(process / "environ")) {
        setting = item.starts_with(variable) ? item.substr(variable.size()) : setting;
    }
    if (setting.empty() || setting == "kernel") {
        return host.is_kernel() || (setting.empty() && address == detail::system_socket);
    }
    // equivalent() refuses sockets.
    std::error_code error;
    return fs::weakly_canonical(process / "cwd" / setting, error) ==
           fs::weakly_canonical(address, error);
}

} // namespace

Finding check_watcher(const Host &host) {
    std::error_code error;
    for (const auto &process : fs::directory_iterator("/proc", error)) {
        const std::vector<std::string> words = null_separated(process.path() / "cmdline");
        if (words.size() >= 2 && words[0].ends_with("hetsched-ctl") && words[1] == "watch" &&
            watches(process, host)) {
            return {true, "watcher", "process " + process.path().filename().string()};
        }
    }
    if (access("/proc/1/cmdline", R_OK) != 0) {
        return {false, "watcher", "other users' processes are hidden; run this as root", false};
    }
    return {false, "watcher",
            fmt::format("none is running, so nothing records usage, charges outsiders or follows "
                        "the driver; {}",
                        host.is_kernel() ? "start hetsched.service, or `hetsched-ctl watch`"
                                         : "see the messages of `serve`, and restart it")};
}

} // namespace hetsched::ctl
