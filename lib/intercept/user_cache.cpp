// SPDX-License-Identifier: MIT
#include "intercept/user_cache.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace hetsched::intercept {
namespace {

/// The folder that holds ours, in which nobody else may be able to rename it. It may be a link, and
/// a umask of 002 opens it to the user's own group.
bool make_base_folder(const std::string &path) {
    struct stat status {};
    // Under `sudo -E`, the user would be left with a cache that is root's.
    const std::string parent = path.substr(0, path.rfind('/', path.find_last_not_of('/')) + 1);
    if (stat(parent.c_str(), &status) == 0 && (geteuid() != 0 || status.st_uid == 0)) {
        mkdir(path.c_str(), 0755);
    }
    if (stat(path.c_str(), &status) != 0 || status.st_uid != geteuid()) {
        return false;
    }
    const mode_t others = status.st_gid == getegid() ? S_IWOTH : S_IWGRP | S_IWOTH;
    return (status.st_mode & S_ISVTX) != 0 || (status.st_mode & others) == 0;
}

} // namespace

std::vector<std::string> cache_folders() {
    std::vector<std::string> folders;
    const auto add = [&](const char *variable, const char *below) {
        if (const char *base = secure_getenv(variable); base != nullptr && base[0] == '/') {
            folders.push_back(std::string(base) + below);
        }
    };
    add("XDG_CACHE_HOME", "/hetsched");
    add("HOME", "/.cache/hetsched");
    add("XDG_RUNTIME_DIR", "/hetsched");
    return folders;
}

bool make_cache_folder(const std::string &path) {
    return make_base_folder(path.substr(0, path.rfind('/'))) && make_private_folder(path);
}

// Programs load code from the folder, so nobody else may be able to change it.
bool make_private_folder(const std::string &path) {
    mkdir(path.c_str(), 0755);
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

} // namespace hetsched::intercept
