// SPDX-License-Identifier: MIT
#include "client/stall.hpp"

#include "base/abi.hpp"
#include "base/fork.hpp"
#include "base/wire.hpp"

#include <poll.h>

#include <cerrno>
#include <map>
#include <mutex>

namespace hetsched::detail {
namespace {

/// For each stalled host, a connection with a request that it has yet to answer.
struct Probes {
    std::mutex mutex;
    std::map<std::string, PrivateFd> pending;
};

/// A negative errno if the request is not on its way.
int send_probe(PrivateFd &probe, const sockaddr_un &address) {
    if (const int error = probe.reset(
            [] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); })) {
        return error;
    }
    const struct {
        wire::Request header{HETSCHED_INFO, 0, 0};
        hetsched_info argument = sized<hetsched_info>();
    } request;
    if (connect(probe.get(), reinterpret_cast<const sockaddr *>(&address), sizeof address) == 0 &&
        send(probe.get(), &request, sizeof request, MSG_NOSIGNAL) >= 0) {
        return 0;
    }
    const int error = -errno;
    probe.reset([] { return -1; });
    return error;
}

} // namespace

void StallTimer::restart(std::uint32_t heartbeat) {
    heartbeat_ = heartbeat;
    restarted_at_ = checked_at_ = std::chrono::steady_clock::now();
    silence_ = {};
}

bool StallTimer::expired(const std::string &path, std::uint32_t heartbeat) {
    const auto now = std::chrono::steady_clock::now();
    // A longer step means that this process was stopped, and perhaps the host with it.
    silence_ +=
        std::min<std::chrono::nanoseconds>(now - std::exchange(checked_at_, now), interval * 3 / 2);
    if (std::exchange(heartbeat_, heartbeat) != heartbeat) {
        silence_ = {};
    }
    return silence_ >= patience_ || (silence_ >= interval && is_stalled(path));
}

void note_stall(const std::string &path) {
    auto &probes = per_process<Probes>();
    const std::lock_guard lock(probes.mutex);
    if (PrivateFd &probe = probes.pending[path]; !probe.intact()) {
        send_probe(probe, wire::address(path).value());
    }
}

bool is_stalled(const std::string &path) {
    auto &probes = per_process<Probes>();
    const std::lock_guard lock(probes.mutex);
    const auto found = probes.pending.find(path);
    if (found == probes.pending.end()) {
        return false;
    }
    PrivateFd &probe = found->second;
    if (probe.intact()) {
        pollfd answer{probe.get(), POLLIN, 0};
        if (poll(&answer, 1, 0) <= 0) {
            return true;
        }
    } else if (const int error = send_probe(probe, wire::address(path).value());
               error == 0 || error == -EAGAIN) { // EAGAIN: its backlog is full
        return true;
    }
    probes.pending.erase(found);
    return false;
}

} // namespace hetsched::detail
