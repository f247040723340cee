// SPDX-License-Identifier: MIT
// One connection to the user-space host: its task, and the requests that it makes.
#pragma once

#include "base/wire.hpp"
#include "serve/namespaces.hpp"
#include "serve/pages.hpp"
#include "serve/policy.hpp"
#include "serve/socket.hpp"
#include "serve/subject.hpp"

#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace hetsched::serve {

class Client;

/// What the clients of one host share.
struct HostState {
    HostState();
    HostState(const HostState &) = delete;
    HostState &operator=(const HostState &) = delete;
    ~HostState();

    /// Sends replies to the clients whose waits have ended.
    void answer_woken();
    /// Carries an administrator's command to the last task that it concerns.
    void finish_command();

    hs_sched sched{};
    std::unique_ptr<hs_log> log = std::make_unique<hs_log>();
    LivenessPage liveness;
    std::uint64_t now = 0;
    /// Those that clients make the host keep open.
    DescriptorQuota descriptors;
    /// Linux limits the descriptors that have been sent and not read, as well as the open ones.
    DescriptorQuota in_flight;
    std::vector<Client *> woken;
    std::vector<char> records;
};

/// Who has connected.
struct Peer {
    ucred credentials;
    uid_t charged;
    std::shared_ptr<Process> process;
    bool is_certain;      ///< that `process` is the one that sends the requests
    int task_refusal = 0; ///< an errno, if it is admitted only to administer
};

/// The host's end of one connection, and the task behind it. It never blocks. A client that breaks
/// the protocol or does not read its answers has its socket shut down, and so receive() soon
/// returns false. The destructor ends the task.
class Client : private hs_task {
  public:
    Client(HostState &host, Socket &socket, Peer peer);
    Client(const Client &) = delete;
    Client &operator=(const Client &) = delete;
    ~Client();

    /// Handles one message, if there is one. False when the connection is over.
    bool receive();
    void woken();
    /// Ends its wait, if the deadline has passed.
    void check_deadline();

    [[nodiscard]] std::uint64_t deadline() const { return deadline_; }
    [[nodiscard]] const Process &process() const { return *process_; }
    /// An outsider's descriptors count against the outsiders' quota, instead of the watcher's.
    [[nodiscard]] bool is_outsider() const { return hs_task_is_outsider(this); }

    static const hs_ops ops;

  private:
    static Client &of(hs_task *task) { return *static_cast<Client *>(task); }

    void handle(const wire::Request &header, std::span<const char> argument, const ucred &sender,
                bool is_certain);
    int add_outsider();
    void adopt_thread(pid_t caller);
    int authorize(const ucred &sender, bool is_certain);
    void share_pages();
    void finish(int result);
    void note_polling(int result);
    void announce_attention();
    void send(wire::Reply reply, std::span<const char> argument = {},
              std::span<const char> records = {}, std::span<const int> fds = {});
    void set_attention(bool raised);
    void show_sharing();
    bool is_stopped();
    const NamespaceView &view();

    HostState &host_;
    Socket &socket_;
    ucred peer_;
    uid_t charged_;
    std::shared_ptr<Process> process_;
    Subject subject_;
    DescriptorQuota::Charge outsider_charge_;
    bool is_certain_;
    int task_refusal_;
    pid_t claimed_thread_ = 0;
    pid_t thread_;
    std::uint64_t running_until_ = 0;
    Mapping page_;
    bool attention_ = false;
    std::optional<NamespaceView> view_;

    hs_request request_{};
    std::size_t argument_size_ = 0; ///< bytes of the request's argument
    bool blocked_ = false;
    bool polling_ = false;
    bool announced_ = false; ///< the last message was `ready`
    std::uint64_t deadline_ = HS_NEVER;
};

} // namespace hetsched::serve
