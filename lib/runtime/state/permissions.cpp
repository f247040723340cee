// SPDX-License-Identifier: MIT
#include "runtime/state/permissions.hpp"

#include <hetsched/error.hpp>

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <sstream>

namespace hetsched::detail {
namespace {

constexpr const char *posix_acl = "system.posix_acl_access";

[[noreturn]] void cannot_keep(const std::string &what) {
    const int error = errno;
    throw Error(Errc::state, "a new version cannot keep its " + what + ": " + std::strerror(error));
}

struct stat status_of(int fd) {
    struct stat status {};
    if (fstat(fd, &status) != 0) {
        cannot_keep("owner");
    }
    return status;
}

/// ACLs are the attributes under "system.". Those under "security." other than SELinux's label
/// vouch for the old contents.
void copy_attributes(int from, int to) {
    fremovexattr(to, posix_acl); // the folder's default
    std::string list(XATTR_LIST_MAX, '\0');
    list.resize(std::max<ssize_t>(flistxattr(from, list.data(), list.size()), 0));
    std::istringstream names(list);
    for (std::string name; std::getline(names, name, '\0');) {
        if (name.starts_with("security.") && name != "security.selinux") {
            continue;
        }
        std::string value(XATTR_SIZE_MAX, '\0');
        const ssize_t size = fgetxattr(from, name.c_str(), value.data(), value.size());
        if (size >= 0 && fsetxattr(to, name.c_str(), value.data(), size, 0) != 0 &&
            (name == posix_acl || name == "system.nfs4_acl")) {
            cannot_keep("ACL");
        }
    }
}

/// Whether the file's group has other rights than everybody has.
bool group_matters(int fd, mode_t mode) {
    return (mode & S_IRWXG) >> 3 != (mode & S_IRWXO) || fgetxattr(fd, posix_acl, nullptr, 0) > 0;
}

std::uint64_t flags_of(int folder, const char *name) {
    struct statx status {};
    return statx(folder, name, AT_EMPTY_PATH, 0, &status) == 0 ? status.stx_attributes : 0;
}

} // namespace

// Only what differs is set, since some file systems have one owner and mode for all of their files.
void copy_permissions(int from, int to) {
    const struct stat old = status_of(from);
    const struct stat made = status_of(to);
    if (made.st_gid != old.st_gid && fchown(to, -1, old.st_gid) != 0) {
        if (const int error = errno; group_matters(from, old.st_mode)) {
            errno = error;
            cannot_keep("group, " + std::to_string(old.st_gid));
        }
    }
    copy_attributes(from, to);
    const bool foreign = made.st_uid != old.st_uid;
    if (foreign && fchown(to, old.st_uid, -1) != 0) {
        cannot_keep("owner, user " + std::to_string(old.st_uid));
    }
    // To change the mode of another's file takes the same right as to replace it in a sticky
    // folder, so this tests for that too.
    const mode_t mode = old.st_mode & ACCESSPERMS;
    if ((foreign || (status_of(to).st_mode & ACCESSPERMS) != mode) && fchmod(to, mode) != 0) {
        cannot_keep("mode");
    }
}

void check_replaceable(int folder, const std::string &name) {
    const std::uint64_t flags = flags_of(folder, name.c_str());
    if ((flags & STATX_ATTR_MOUNT_ROOT) != 0) {
        throw Error(Errc::state, "it is mounted by itself, and not with its folder");
    }
    if (((flags | flags_of(folder, "")) & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0) {
        throw Error(Errc::state, "it or its folder is immutable or append-only");
    }
}

} // namespace hetsched::detail
