// SPDX-License-Identifier: MIT
#include "serve/client.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace hetsched::serve {
namespace {

constexpr std::uint64_t running_lifetime_ns = 200'000'000;

std::vector<gid_t> groups_of(int socket, gid_t primary) {
    socklen_t size = 0;
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
    std::vector<gid_t> groups(size / sizeof(gid_t));
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) != 0) {
        groups.clear();
    }
    groups.push_back(primary);
    std::sort(groups.begin(), groups.end());
    return groups;
}

} // namespace

const hs_ops Client::ops{
    .alloc = [](hs_sched *, std::size_t size) { return std::calloc(1, size); },
    .free = [](hs_sched *, void *object) { std::free(object); },
    .identify =
        [](hs_task *task, hs_identity *who) {
            Client &client = of(task);
            HostState &host = client.host_;
            who->uid = client.charged_;
            who->nice = client.process_->nice(client.thread_);
            if (hs_has_named_cgroups(&host.sched)) {
                hs_add_named_cgroups(&host.sched, who, client.process_->cgroup(host.now).c_str(),
                                     0);
            }
        },
    .stopped = [](hs_task *task) { return of(task).is_stopped(); },
    .orphaned = nullptr, // the event loop has each process's pidfd
    .in_group =
        [](hs_task *task, u32 gid) {
            return std::binary_search(of(task).groups_.begin(), of(task).groups_.end(), gid);
        },
    // Only a patched kernel can favour a holder on the CPU, or account its time.
    .hold = [](hs_task *, bool) {},
    .wake = [](hs_task *task) { of(task).host_.woken.push_back(&of(task)); },
    .attention = [](hs_task *task, bool raised) { of(task).set_attention(raised); },
    .sharing = [](hs_task *task, u32 /*flags*/) { of(task).show_sharing(); },
    .account = [](hs_task *, u64) {},
    .kill = [](hs_task *task) { of(task).process_->kill(); },
    .trace = nullptr,
    .view_pid = [](hs_task *viewer,
                   hs_task *task) { return of(viewer).view().pid(*of(task).process_); },
    .view_uid = [](hs_task *viewer, u32 uid) { return of(viewer).view().uid(uid); },
    .view_gid = [](hs_task *viewer, u32 gid) { return of(viewer).view().gid(gid); },
};

HostState::HostState() : records(HETSCHED_MAX_LIST) {
    hs_init(&sched, &Client::ops, 0);
    hs_start_log(&sched, log.get());
}

HostState::~HostState() {
    hs_destroy(&sched);
}

void HostState::answer_woken() {
    for (Client *client : woken) {
        client->woken();
    }
    woken.clear();
}

Client::Client(HostState &host, Fd socket, const ucred &peer, uid_t charged,
               std::shared_ptr<Process> process)
    : hs_task{}, host_(host), socket_(std::move(socket)), peer_(peer), charged_(charged),
      groups_(groups_of(socket_.get(), peer.gid)), process_(std::move(process)), thread_(peer.pid) {
    hs_task_open(&host.sched, this);
}

Client::~Client() {
    hs_task_close(this, host_.now);
    std::erase(host_.woken, this);
    // A forked copy of the host's descriptor must not keep the client waiting.
    shutdown(socket_.get(), SHUT_RDWR);
    set_attention(true);
}

void Client::set_attention(bool raised) {
    attention_ = raised;
    if (page_) {
        __atomic_store_n(&page_.at<hetsched_page>()->attention, raised, __ATOMIC_RELAXED);
    }
}

void Client::show_sharing() {
    if (page_) {
        __atomic_store_n(&page_.at<hetsched_page>()->sharing, sharing, __ATOMIC_RELAXED);
    }
}

/// Reading /proc at every hand-over would be slow. On a unit that allows overlap, granting to a
/// stopped process only means taking the slot back, so there a waiter that was running a moment ago
/// is assumed to be running still.
bool Client::is_stopped() {
    if (!hs_task_may_overlap(this)) {
        process_->invalidate_cache();
    } else if (hs_task_waits(this) && host_.now < running_until_) {
        return false;
    }
    const bool result = process_->stopped(host_.now);
    running_until_ = result ? 0 : host_.now + running_lifetime_ns;
    return result;
}

const NamespaceView &Client::view() {
    return view_ ? *view_ : view_.emplace(*process_);
}

bool Client::receive() {
    wire::Request header{};
    // One byte more than any argument, so that a longer one cannot pass for whole.
    std::array<char, HETSCHED_MAX_ARG + 1> argument;
    std::array<iovec, 2> parts{{{&header, sizeof header}, {argument.data(), argument.size()}}};
    // With room for nothing else, the kernel drops any descriptors that a client sends.
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control;
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    message.msg_control = control.data();
    message.msg_controllen = control.size();

    const ssize_t got = recvmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got < 0) {
        return errno == EAGAIN || errno == EINTR;
    }
    const cmsghdr *credentials = CMSG_FIRSTHDR(&message);
    if (static_cast<std::size_t>(got) < sizeof header || credentials == nullptr ||
        credentials->cmsg_type != SCM_CREDENTIALS) {
        return false;
    }
    ucred sender{};
    std::memcpy(&sender, CMSG_DATA(credentials), sizeof sender);

    if (header.command == wire::cancel) {
        if (blocked_ && sender.pid == peer_.pid) {
            finish(hs_wait_abort(this, &request_, -EINTR, host_.now));
        }
    } else if (blocked_) {
        // A second request during a wait ends the connection. One from another process is ignored,
        // because the owner is reading the socket and would take the reply for its own.
        return sender.pid != peer_.pid;
    } else if (sender.pid != peer_.pid) {
        send({wire::Type::reply, -EBADFD});
    } else if (header.command == wire::map) {
        share_pages();
    } else {
        handle(header, {argument.data(), got - sizeof header}, sender);
    }
    return true;
}

bool Client::may_administer(const ucred &sender) const {
    const auto trusted = [](uid_t uid) { return uid == 0 || uid == geteuid(); };
    return trusted(peer_.uid) && trusted(sender.uid) && in_our_user_namespace(*process_);
}

/// A thread id from another pid namespace means nothing here; the main thread is used instead.
void Client::adopt_thread(pid_t caller) {
    if (caller != claimed_thread_) {
        claimed_thread_ = caller;
        thread_ = process_->has_thread(caller) ? caller : peer_.pid;
    }
}

void Client::handle(const wire::Request &header, std::span<const char> argument,
                    const ucred &sender) {
    request_.command = header.command;
    const int known = read_argument(request_, argument.data(), argument.size());
    if (known < 0) {
        finish(known);
        return;
    }
    argument_size_ = known;
    request_.admin = hs_command_is_admin(header.command) && may_administer(sender);
    request_.thread = std::uint64_t{1} << 63 | static_cast<u64>(peer_.pid) << 32 | header.thread;
    request_.records = host_.records.data();
    view_.reset();
    if (hs_command_waits(header.command)) {
        adopt_thread(hs_task_is_process(this) ? peer_.pid : static_cast<pid_t>(header.thread));
    }

    const int result = hs_handle(this, &request_, host_.now);
    // A hand-over is more urgent than this client's answer.
    host_.answer_woken();
    if (result != HS_BLOCKED) {
        finish(result);
        note_polling(result);
        return;
    }

    polling_ = false;
    blocked_ = true;
    // The client's clock may be in another time namespace.
    if (const u64 due = request_.arg.wait.deadline_ns) {
        deadline_ = host_.now + std::min<u64>(due - std::min<u64>(due, header.now_ns), 1ULL << 62);
    }
}

void Client::woken() {
    if (blocked_) {
        if (const int result = hs_wait_check(this, &request_); result != HS_BLOCKED) {
            finish(result);
        }
    } else if (polling_ && !hs_task_waits(this)) {
        send({wire::Type::ready, 0});
    }
}

/// A client discards any `ready` message that it meets while reading a reply. So `ready` is sent
/// again after each reply, until the client has repeated its wait.
void Client::note_polling(int result) {
    const bool ends_wait =
        hs_command_waits(request_.command) || request_.command == HETSCHED_RELEASE;
    if (result == -EAGAIN) {
        polling_ = true;
    } else if (ends_wait && (result == 0 || state == HS_IDLE)) {
        polling_ = false;
    }
    woken();
}

void Client::check_deadline() {
    if (host_.now >= deadline_) {
        finish(hs_wait_abort(this, &request_, -ETIMEDOUT, host_.now));
    }
}

void Client::finish(int result) {
    blocked_ = false;
    deadline_ = HS_NEVER;
    if (result != 0 || !hs_command_replies(request_.command)) {
        send({wire::Type::reply, result});
        return;
    }
    if (request_.command == HETSCHED_INFO) {
        request_.arg.info.max_tasks = host_.max_tasks;
    }
    const bool lists = request_.command == HETSCHED_LIST;
    send({wire::Type::reply, 0}, {reinterpret_cast<const char *>(&request_.arg), argument_size_},
         {host_.records.data(), lists ? hs_list_bytes(&request_.arg.list) : 0});
}

void Client::share_pages() {
    if (page_) {
        send({wire::Type::reply, -EBUSY});
        return;
    }
    const Fd page = share_page(page_);
    if (!page) {
        page_ = {};
        send({wire::Type::reply, -ENOMEM});
        return;
    }
    set_attention(attention_);
    show_sharing();
    send({wire::Type::reply, 0}, {}, {}, std::array{page.get(), host_.liveness.fd()});
}

void Client::send(wire::Reply reply, std::span<const char> argument, std::span<const char> records,
                  std::span<const int> fds) {
    std::array<iovec, 3> parts{{{&reply, sizeof reply},
                                {const_cast<char *>(argument.data()), argument.size()},
                                {const_cast<char *>(records.data()), records.size()}}};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    if (!fds.empty()) {
        message.msg_control = control.data();
        message.msg_controllen = control.size();
        cmsghdr *rights = CMSG_FIRSTHDR(&message);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        rights->cmsg_len = CMSG_LEN(fds.size_bytes());
        std::memcpy(CMSG_DATA(rights), fds.data(), fds.size_bytes());
    }
    if (sendmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) {
        return;
    }
    if (fds.empty()) {
        shutdown(socket_.get(), SHUT_RDWR);
    } else {
        // Descriptors that other clients have left unread count against the host's limit.
        send({wire::Type::reply, -ENOMEM});
    }
}

} // namespace hetsched::serve
