// SPDX-License-Identifier: MIT
// The ABI over a SOCK_SEQPACKET Unix socket. Like the ABI, it is permanent.
//
// A request is one message: a Request, then the whole argument. The host answers each with one
// message: a Reply, then on success the argument if the command writes it back, then the records
// of a list. A client sends nothing but `cancel` until it has the answer.
#pragma once

#include "base/fd.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <chrono>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

namespace hetsched::wire {

/// No argument. Once for each connection, the reply carries two descriptors to map read-only:
/// the task's struct hetsched_page, and a page with the host's liveness word at liveness_offset().
inline constexpr std::uint32_t map = 1;
/// No argument and no reply of its own. Ends the wait under way, if any, as a signal would.
inline constexpr std::uint32_t cancel = 2;

struct Request {
    std::uint32_t command; ///< an ioctl number, `map` or `cancel`
    std::uint32_t thread;  ///< the caller's gettid()
    std::uint64_t now_ns;  ///< the caller's CLOCK_MONOTONIC, if the argument has a deadline
};

enum class Type : std::uint32_t {
    reply = 0,
    ready = 1, ///< sent unasked: repeat the call that gave EAGAIN
};

struct Reply {
    Type type;
    std::int32_t result; ///< 0 or a negative errno
};

/// Where the liveness word is in its page. Linux sets FUTEX_OWNER_DIED in it when the host dies,
/// for any reason.
inline std::size_t liveness_offset() {
    return page_size() - 8;
}

/// The first word of that page is a heartbeat: while it has tasks, a host that is running changes
/// it at least this often. It is zero if the host has no heartbeat.
inline constexpr std::chrono::milliseconds heartbeat_interval{200};

inline std::uint64_t monotonic_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return static_cast<std::uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

/// Nothing if the path is too long for a socket.
inline std::optional<sockaddr_un> address(const std::string &path) {
    sockaddr_un result{};
    result.sun_family = AF_UNIX;
    if (path.copy(result.sun_path, sizeof result.sun_path - 1) != path.size()) {
        return std::nullopt;
    }
    return result;
}

} // namespace hetsched::wire
