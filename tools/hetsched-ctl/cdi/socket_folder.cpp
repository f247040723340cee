// SPDX-License-Identifier: MIT
#include "hetsched-ctl/cdi/socket_folder.hpp"

#include "base/fd.hpp"
#include "client/connection.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>

namespace hetsched::ctl {
namespace {

constexpr const char *socket_folder_suffix = ".d";
constexpr const char *socket_link_name = "socket";

/// Under a name that a client of `detail::system_socket_link` finds.
void link_socket(const std::string &socket, const struct stat &status, const Fd &folder) {
    const auto is_linked = [&] {
        struct stat link {};
        return fstatat(folder.get(), socket_link_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
               link.st_dev == status.st_dev && link.st_ino == status.st_ino;
    };
    if (is_linked()) {
        return;
    }
    unlinkat(folder.get(), socket_link_name, 0);
    if (linkat(AT_FDCWD, socket.c_str(), folder.get(), socket_link_name, 0) != 0) {
        // The host and its watcher may both be here.
        if (const int error = errno; !is_linked()) {
            fail("cannot link {} into its folder for containers: {}", printable(socket),
                 std::strerror(error));
        }
    }
}

} // namespace

std::string make_socket_folder(const std::string &socket) {
    const std::string path = socket + socket_folder_suffix;
    struct stat status {};
    const bool exists = lstat(socket.c_str(), &status) == 0;
    if (exists && !S_ISSOCK(status.st_mode)) {
        fail("{} is not a socket; set HETSCHED_HOST to the path that `serve` was given",
             printable(socket));
    }
    const uid_t owner = exists ? status.st_uid : geteuid();
    const bool may_make = geteuid() == 0 || geteuid() == owner;
    const bool made = may_make && mkdir(path.c_str(), 0700) == 0;
    const int not_made = may_make ? errno : EACCES;

    const Fd folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat found {};
    if (!folder || fstat(folder.get(), &found) != 0) {
        fail("cannot make {} for containers: {}; run this as the user who starts `serve`",
             printable(path), std::strerror(!made && errno == ENOENT ? not_made : errno));
    }
    if (made && found.st_uid == geteuid()) {
        if (fchmod(folder.get(), 0755) != 0 ||
            fchown(folder.get(), owner, static_cast<gid_t>(-1)) != 0) {
            fail("cannot set up {} for containers: {}", printable(path), std::strerror(errno));
        }
    } else if ((found.st_uid != owner && (exists || found.st_uid != 0)) ||
               (found.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
        fail("others than the host's user could replace the socket in {}; remove that folder",
             printable(path));
    }
    if (exists) {
        link_socket(socket, status, folder);
    }
    return path;
}

void renew_socket_folder(const std::string &socket) {
    if (socket == detail::system_socket ||
        access((socket + socket_folder_suffix).c_str(), F_OK) == 0) {
        make_socket_folder(socket);
    }
}

} // namespace hetsched::ctl
