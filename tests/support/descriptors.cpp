// SPDX-License-Identifier: MIT
#include "support/descriptors.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <string>
#include <system_error>

namespace hetsched::support {

int use_up_descriptors() {
    const rlimit few{32, 32};
    setrlimit(RLIMIT_NOFILE, &few);
    int last = -1;
    for (int fd = 0; (fd = open("/dev/null", O_RDONLY)) >= 0;) {
        last = fd;
    }
    return last;
}

LingeringSocket::LingeringSocket()
    : listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)),
      sender_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    auto *generic = reinterpret_cast<sockaddr *>(&address);
    socklen_t size = sizeof address;
    const linger minute{1, 60};
    if (bind(listener_.get(), generic, size) != 0 || listen(listener_.get(), 1) != 0 ||
        getsockname(listener_.get(), generic, &size) != 0 ||
        connect(sender_.get(), generic, size) != 0 ||
        setsockopt(sender_.get(), SOL_SOCKET, SO_LINGER, &minute, sizeof minute) != 0) {
        sender_ = {};
        return;
    }
    const std::string block(65536, ' ');
    while (::send(sender_.get(), block.data(), block.size(), MSG_DONTWAIT) > 0) {
    }
}

void LingeringSocket::send(int unix_socket, std::span<const std::byte> message) {
    const int passed = sender_.get();
    iovec part{const_cast<std::byte *>(message.data()), message.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof passed)> control{};
    msghdr header{};
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    cmsghdr *rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(sizeof passed);
    std::memcpy(CMSG_DATA(rights), &passed, sizeof passed);

    if (sendmsg(unix_socket, &header, MSG_NOSIGNAL) < 0) {
        const int error = errno;
        const linger off{};
        setsockopt(passed, SOL_SOCKET, SO_LINGER, &off, sizeof off);
        if (error != EPERM) {
            throw std::system_error(error, std::generic_category(), "sendmsg");
        }
    }
    sender_ = {};
}

} // namespace hetsched::support
