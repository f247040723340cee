// SPDX-License-Identifier: MIT
// The user-space host, through a socket.
#include "base/wire.hpp"
#include "client/connection_base.hpp"
#include "client/stall.hpp"

#include <span>

extern "C" {
#include <sched/host.h>
}

namespace hetsched::detail {
namespace {

pid_t this_thread() {
    thread_local pid_t id = 0;
    thread_local unsigned generation = 0;
    if (id == 0 || generation != fork_generation()) {
        id = gettid();
        generation = fork_generation();
    }
    return id;
}

class SocketConnection final : public ConnectionBase {
  public:
    /// `path` is empty for a host inside this process, which cannot be stopped by itself.
    SocketConnection(std::string path, std::chrono::milliseconds patience)
        : ConnectionBase(path.empty() ? HostKind::embedded : HostKind::serve),
          path_(std::move(path)), timer_(patience) {}

    /// It waits only while the host's backlog is full.
    int connect(const sockaddr_un &address) {
        set_timeout(SO_SNDTIMEO, StallTimer::interval);
        set_timeout(SO_RCVTIMEO, StallTimer::interval);
        timer_.restart(heartbeat());
        while (::connect(fd(), reinterpret_cast<const sockaddr *>(&address), sizeof address) != 0) {
            if (errno != EINTR && errno != EAGAIN) {
                return -errno;
            }
            if (give_up(Expect::prompt)) {
                return -ETIME;
            }
        }
        return 0;
    }

    int call(unsigned command, void *arg) override {
        if (const int error = check()) {
            return error;
        }
        if (command == wire::map || command == wire::cancel) {
            return -ENOTTY;
        }
        if (arg == nullptr) {
            return -EFAULT;
        }
        std::uint32_t size = 0;
        std::memcpy(&size, arg, sizeof size);
        // The host refuses a size that is out of range, whatever follows it.
        const std::size_t length = size > HETSCHED_MAX_ARG ? sizeof size : std::max(size, 4U);
        const iovec argument{arg, length};

        const auto *wait = hs_command_waits(command) && length >= sizeof(hetsched_wait)
                               ? static_cast<const hetsched_wait *>(arg)
                               : nullptr;
        const bool blocks = wait != nullptr && (wait->flags & HETSCHED_WAIT_NONBLOCK) == 0;
        send_request(command, wait != nullptr && wait->deadline_ns != 0 ? wire::monotonic_ns() : 0,
                     argument);
        if (!blocks) {
            const auto receive = [&] {
                return command == HETSCHED_LIST && length >= sizeof(hetsched_list)
                           ? receive_list(*static_cast<hetsched_list *>(arg))
                           : receive_reply(argument, Expect::prompt);
            };
            const int result = receive();
            if (result != -ERESTART) {
                return result;
            }
            // The host could not be sure that this process had sent the request.
            send_request(command, 0, argument);
            return receive();
        }
        // Linux honours SA_RESTART only on a socket with no timeout.
        set_timeout(SO_RCVTIMEO, {});
        const int result = receive_reply(argument, Expect::grant_or_signal);
        if (fd_.intact()) {
            set_timeout(SO_RCVTIMEO, StallTimer::interval);
        }
        return result;
    }

    int wait(unsigned command, hetsched_wait &arg) override {
        if (const int error = check()) {
            return error;
        }
        const std::uint64_t now = arg.deadline_ns != 0 ? wire::monotonic_ns() : 0;
        send_request(command, now, {&arg, sizeof arg});
        const bool blocks =
            (arg.flags & HETSCHED_WAIT_NONBLOCK) == 0 && (now == 0 || arg.deadline_ns > now);
        return receive_reply({&arg, sizeof arg}, blocks ? Expect::grant : Expect::prompt);
    }

    /// With no heartbeat, only repeating the call now and then shows that the host still runs.
    bool poll(std::chrono::nanoseconds limit) override {
        return ConnectionBase::poll(limit) || give_up(Expect::grant) ||
               (!can_block() && timer_.since_restart() > StallTimer::interval);
    }

    [[nodiscard]] std::uint32_t heartbeat() const override {
        const auto *word = kind() == HostKind::serve ? liveness_.at<std::uint32_t>() : nullptr;
        return word != nullptr ? __atomic_load_n(word, __ATOMIC_RELAXED) : 0;
    }

    int map() override {
        if (page_) {
            return 0;
        }
        if (const int error = check()) {
            return error;
        }
        std::array<Fd, 2> pages;
        send_request(wire::map, 0, {});
        if (const int error = receive_reply({}, Expect::prompt, pages)) {
            return error;
        }
        Mapping page(1, PROT_READ, MAP_SHARED, pages[0].get());
        liveness_ = Mapping(1, PROT_READ, MAP_SHARED, pages[1].get());
        if (!page || !liveness_) {
            return -ENOMEM;
        }
        page_ = std::move(page);
        set_pages(page_.at<hetsched_page>(), liveness_.at<std::uint32_t>(wire::liveness_offset()));
        return 0;
    }

  private:
    /// What ends the wait for a reply. Only the heartbeat tells a long wait for a grant from a
    /// stall.
    enum class Expect { prompt, grant, grant_or_signal };

    void set_timeout(int option, std::chrono::microseconds limit) {
        const timeval time{limit.count() / std::micro::den, limit.count() % std::micro::den};
        setsockopt(fd(), SOL_SOCKET, option, &time, sizeof time);
    }

    [[nodiscard]] int check() const {
        if (inherited()) {
            return -EBADFD;
        }
        if (stalled_) {
            return -ETIME;
        }
        return fd_.intact() ? 0 : -ECONNRESET;
    }

    /// Called while nothing has come. Ends the connection if the host has stalled or the thread's
    /// deadline has passed, so that the host drops the task and its request when it goes on.
    bool give_up(Expect expected) {
        const std::uint32_t beat = heartbeat();
        const bool prompt = expected == Expect::prompt;
        if (kind() != HostKind::serve || (beat == 0 && !prompt)) {
            return stalled_;
        }
        const bool expired = timer_.expired(path_, beat);
        if (expired || (prompt && AnswerDeadline::expires(path_, timer_.since_restart()))) {
            stalled_ = true;
            shutdown(fd(), SHUT_RDWR);
            note_silence(path_, expired ? std::chrono::nanoseconds() : timer_.patience_left());
        }
        return stalled_;
    }

    /// The socket's own timeout is too coarse for a deadline. Returns the flags for recvmsg().
    int await_reply(Expect expected) {
        const auto left = kind() == HostKind::serve && expected == Expect::prompt
                              ? AnswerDeadline::time_left(path_, timer_.since_restart())
                              : std::nullopt;
        if (!left || *left >= StallTimer::interval) {
            return MSG_CMSG_CLOEXEC;
        }
        ConnectionBase::poll(*left);
        return MSG_CMSG_CLOEXEC | MSG_DONTWAIT;
    }

    /// If sending fails, receive_reply() reports that, but first any refusal that the host sent
    /// before it hung up.
    void send_request(std::uint32_t command, std::uint64_t now, iovec argument) {
        wire::Request header{command, static_cast<std::uint32_t>(this_thread()), now};
        std::array<iovec, 2> parts{{{&header, sizeof header}, argument}};
        msghdr message{};
        message.msg_iov = parts.data();
        message.msg_iovlen = parts.size();
        timer_.restart(heartbeat());
        if (TEMP_FAILURE_RETRY(sendmsg(fd(), &message, MSG_NOSIGNAL)) < 0) {
            shutdown(fd(), SHUT_RDWR);
        }
    }

    int receive_reply(iovec body, Expect expected, std::span<Fd> fds = {}) {
        for (bool reset = false;;) {
            wire::Reply reply{};
            std::array<iovec, 2> parts{{{&reply, sizeof reply}, body}};
            alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control;
            msghdr message{};
            message.msg_iov = parts.data();
            message.msg_iovlen = parts.size();
            message.msg_control = fds.empty() ? nullptr : control.data();
            message.msg_controllen = fds.empty() ? 0 : control.size();

            const ssize_t got = recvmsg(fd(), &message, await_reply(expected));
            if (got < 0 && (errno == EINTR || errno == EAGAIN)) {
                if (!fd_.intact()) {
                    return -ECONNRESET;
                }
                if (expected == Expect::grant_or_signal) {
                    expected = Expect::grant;
                    send_request(wire::cancel, 0, {});
                } else if (give_up(expected)) {
                    return -ETIME;
                }
            } else if (got < 0 && errno == ECONNRESET && !reset) {
                reset = true; // the reset comes first, so a reply may still be queued
            } else if (got < static_cast<ssize_t>(sizeof reply)) {
                return -ECONNRESET;
            } else if (reply.type == wire::Type::reply) {
                take_descriptors(message, fds);
                received_ = got - sizeof reply;
                return reply.result;
            }
        }
    }

    static void take_descriptors(const msghdr &message, std::span<Fd> fds) {
        const cmsghdr *rights = CMSG_FIRSTHDR(&message);
        if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) {
            return;
        }
        for (std::size_t i = 0;
             i < fds.size() && CMSG_LEN((i + 1) * sizeof(int)) <= rights->cmsg_len; ++i) {
            int fd = -1;
            std::memcpy(&fd, CMSG_DATA(rights) + i * sizeof fd, sizeof fd);
            fds[i] = Fd(fd);
        }
    }

    /// The reply holds as much of the argument as the host knows, and then the records.
    int receive_list(hetsched_list &list) {
        const std::size_t room = hs_list_bytes(&list);
        const std::size_t size = list.size;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI carries addresses as integers
        void *records = reinterpret_cast<void *>(static_cast<std::uintptr_t>(list.records));
        const std::unique_ptr<char[]> body(new char[size + room]);
        if (const int error = receive_reply({body.get(), size + room}, Expect::prompt)) {
            return error;
        }

        hetsched_list answer{};
        std::memcpy(&answer, body.get(), std::min(sizeof answer, received_));
        const std::size_t bytes = hs_list_bytes(&answer);
        if (bytes > room || received_ < sizeof answer + bytes) {
            return -EPROTO;
        }
        if (bytes != 0) {
            if (records == nullptr) {
                return -EFAULT;
            }
            std::memcpy(records, body.get() + received_ - bytes, bytes);
        }
        list = answer;
        return 0;
    }

    const std::string path_;
    StallTimer timer_;
    bool stalled_ = false;
    std::size_t received_ = 0; ///< bytes in the last reply's body
};

} // namespace

Connected connect_socket(const std::string &path, std::chrono::milliseconds patience) {
    const auto address = wire::address(path);
    if (!address) {
        return {nullptr, -ENAMETOOLONG,
                "the socket's path, " + path + ", is over 107 bytes; choose a shorter one"};
    }
    if (is_stalled(path)) {
        return {nullptr, -ETIME, explain(-ETIME)};
    }
    auto connection = std::make_unique<SocketConnection>(path, patience);
    int error = connection->open(path.c_str(),
                                 [] { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0); });
    error = error != 0 ? error : connection->connect(*address);
    if (error == 0) {
        return {std::move(connection), 0, {}};
    }
    if (error == -ETIME || is_out_of_files(error)) {
        return {nullptr, error, explain(error)};
    }
    const bool absent = error == -ENOENT || error == -ECONNREFUSED;
    return {nullptr, error,
            "no host answers at " + path + " (" + std::strerror(-error) + "); " +
                (absent ? "start one with `hetsched-ctl serve --socket " + path + "`"
                        : "check the path in HETSCHED_HOST, and who may reach it")};
}

Connected connect_pair(const std::function<void(int)> &give_host_end) {
    auto connection = std::make_unique<SocketConnection>("", task_patience);
    std::array<int, 2> ends{-1, -1};
    const int error = connection->open([&] {
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
        return ends[0];
    });
    if (error != 0) {
        return {nullptr, error,
                std::string("cannot reach the host inside this process: ") + std::strerror(-error) +
                    "; raise the limit on open files"};
    }
    give_host_end(ends[1]);
    return {std::move(connection), 0, {}};
}

} // namespace hetsched::detail
