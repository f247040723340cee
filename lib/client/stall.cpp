// SPDX-License-Identifier: MIT
#include "client/stall.hpp"

#include "base/abi.hpp"
#include "base/fork.hpp"
#include "base/wire.hpp"

#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <mutex>

namespace hetsched::detail {
namespace {

using Clock = std::chrono::steady_clock;

/// Ample for a host that has to wait for a CPU.
constexpr std::chrono::milliseconds answer_grace{300};
/// For a host that has yet to answer an earlier request.
constexpr std::chrono::milliseconds grace_when_silent{20};

thread_local AnswerDeadline *thread_deadline = nullptr;

/// A connection with a request that a silent host has yet to answer.
struct Probe {
    PrivateFd socket;
    Clock::time_point stalled_from = Clock::time_point::max();
};

struct Probes {
    std::mutex mutex;
    std::map<std::string, Probe> pending;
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

/// From when the host counts as stalled. Nothing unless it is silent.
std::optional<Clock::time_point> stall_time(const std::string &path) {
    auto &probes = per_process<Probes>();
    const std::lock_guard lock(probes.mutex);
    const auto found = probes.pending.find(path);
    if (found == probes.pending.end()) {
        return std::nullopt;
    }
    Probe &probe = found->second;
    if (probe.socket.intact()) {
        pollfd answer{probe.socket.get(), POLLIN, 0};
        if (poll(&answer, 1, 0) <= 0) {
            return probe.stalled_from;
        }
    } else if (const int error = send_probe(probe.socket, wire::address(path).value());
               error == 0 || error == -EAGAIN) { // EAGAIN: its backlog is full
        return probe.stalled_from;
    }
    probes.pending.erase(found);
    return std::nullopt;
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

AnswerDeadline::AnswerDeadline(Clock::time_point deadline)
    : deadline_(deadline), outer_(std::exchange(thread_deadline, this)) {}

AnswerDeadline::~AnswerDeadline() {
    thread_deadline = outer_;
}

std::optional<std::chrono::nanoseconds>
AnswerDeadline::time_left(const std::string &path, std::chrono::nanoseconds awaited) {
    if (thread_deadline == nullptr) {
        return std::nullopt;
    }
    const auto grace = stall_time(path) ? grace_when_silent : answer_grace;
    return std::max<std::chrono::nanoseconds>(
        {thread_deadline->deadline_ - Clock::now(), grace - awaited, {}});
}

bool AnswerDeadline::expires(const std::string &path, std::chrono::nanoseconds awaited) {
    if (time_left(path, awaited) != std::chrono::nanoseconds::zero()) {
        return false;
    }
    thread_deadline->missed_ = true;
    return true;
}

bool AnswerDeadline::was_missed() {
    return thread_deadline != nullptr && thread_deadline->missed_;
}

void note_silence(const std::string &path, std::chrono::nanoseconds patience) {
    auto &probes = per_process<Probes>();
    const std::lock_guard lock(probes.mutex);
    Probe &probe = probes.pending[path];
    probe.stalled_from = std::min(probe.stalled_from, Clock::now() + patience);
    if (!probe.socket.intact()) {
        send_probe(probe.socket, wire::address(path).value());
    }
}

bool is_stalled(const std::string &path) {
    const auto from = stall_time(path);
    return from && *from <= Clock::now();
}

} // namespace hetsched::detail
