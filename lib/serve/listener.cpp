// SPDX-License-Identifier: MIT
#include "serve/listener.hpp"

#include "base/wire.hpp"
#include "serve/socket.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>
#include <stdexcept>

namespace hetsched::serve {
namespace {

Fd new_socket() {
    return Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

std::string cause(int error) {
    const bool wrong_place = error == EACCES || error == EROFS || error == ENOENT;
    return std::string(std::strerror(error)) +
           (wrong_place ? ". Choose a socket in a folder that you can write to, with --socket "
                          "PATH, and give programs HETSCHED_HOST=PATH"
                        : "");
}

} // namespace

void Listener::fail(const std::string &why) const {
    throw std::runtime_error("cannot listen at " + path_ + ": " + why);
}

/// Removes a socket that nobody listens at.
void Listener::remove_stale_socket() const {
    struct stat status {};
    if (lstat(path_.c_str(), &status) != 0) {
        return;
    }
    if (!S_ISSOCK(status.st_mode)) {
        fail("a file that is not a socket is there. Remove it, or choose another path");
    }
    const sockaddr_un address = wire::address(path_).value();
    const Fd probe = new_socket();
    if (connect(probe.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0 ||
        errno == EAGAIN || errno == EPROTOTYPE) {
        fail("another program is listening there already. Stop it, or choose another path");
    }
    if (errno != ECONNREFUSED || unlink(path_.c_str()) != 0) {
        fail(cause(errno));
    }
}

Listener::Listener(std::string path) : path_(std::move(path)), socket_(new_socket()) {
    if (path_.empty() || !wire::address(path_)) {
        fail("a socket's path must have 1 to 107 bytes. Choose a shorter one");
    }
    remove_stale_socket();

    // The socket is set up under a temporary name, and then linked into place. Going through /proc
    // keeps that name short enough for a socket.
    const std::filesystem::path parent = std::filesystem::path(path_).parent_path();
    const Fd folder(open(parent.empty() ? "." : parent.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!folder) {
        fail(cause(errno));
    }
    const std::string temporary = "/proc/self/fd/" + std::to_string(folder.get()) + "/.hetsched-" +
                                  std::to_string(wire::monotonic_ns());
    const sockaddr_un address = wire::address(temporary).value();
    if (bind(socket_.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address) != 0) {
        fail(cause(errno));
    }

    struct stat status {};
    const bool ready = set_socket_options(socket_.get()) &&
                       fchmodat(AT_FDCWD, temporary.c_str(), 0666, AT_SYMLINK_NOFOLLOW) == 0 &&
                       ::listen(socket_.get(), SOMAXCONN) == 0 &&
                       lstat(temporary.c_str(), &status) == 0 &&
                       link(temporary.c_str(), path_.c_str()) == 0;
    const int error = errno;
    unlink(temporary.c_str());
    if (!ready) {
        fail(cause(error));
    }
    inode_ = status.st_ino;
}

Listener::~Listener() {
    struct stat status {};
    if (lstat(path_.c_str(), &status) == 0 && status.st_ino == inode_) {
        unlink(path_.c_str());
    }
}

} // namespace hetsched::serve
