// SPDX-License-Identifier: MIT
#include "serve/client.hpp"

#include "serve/privilege.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

namespace hetsched::serve {
namespace {

constexpr std::uint64_t running_lifetime_ns = 200'000'000;
/// No namespace has this inode.
constexpr std::uint64_t unknown_pid_namespace = 1;
/// All outsiders together have one user's share of the descriptors.
constexpr uid_t outsiders_uid = ~uid_t{0};

} // namespace

const hs_ops Client::ops{
    .alloc = [](hs_sched *, std::size_t size) { return std::calloc(1, size); },
    .free = [](hs_sched *, void *object) { std::free(object); },
    .identify =
        [](hs_task *task, hs_identity *who) {
            Client &client = of(task);
            HostState &host = client.host_;
            Process &process = *client.subject_.process;
            who->uid = client.subject_.charged;
            who->nice = process.nice(client.thread_);
            if (hs_has_named_cgroups(&host.sched)) {
                hs_add_named_cgroups(&host.sched, who, process.cgroup(host.now).c_str(), 0);
            }
            who->cgroup = process.cgroup_version(host.now);
        },
    .cgroup_path = [](hs_task *task) { return of(task).subject_.process->last_cgroup().c_str(); },
    .stopped = [](hs_task *task) { return of(task).is_stopped(); },
    .orphaned = nullptr, // the event loop has each process's pidfd
    .in_group = [](hs_task *task,
                   u32 gid) { return std::ranges::binary_search(of(task).subject_.groups, gid); },
    // Only a patched kernel can favour a holder on the CPU, or account its time.
    .mark = [](hs_task *, bool) {},
    .wake = [](hs_task *task) { of(task).host_.woken.push_back(&of(task)); },
    .wake_early = nullptr, // a client is woken by its answer
    .attention = [](hs_task *task, bool raised) { of(task).set_attention(raised); },
    .sharing = [](hs_task *task, u32 /*flags*/) { of(task).show_sharing(); },
    .account = [](hs_task *, u64) {},
    .kill = [](hs_task *task) { of(task).process_->kill(); },
    .fault =
        [](hs_sched *hs) {
            std::fprintf(stderr,
                         "hetsched: bug: a check has failed (%s); scheduling is off until the host "
                         "is restarted\n",
                         hs->fault);
        },
    .trace = nullptr,
    .view_pid = [](hs_task *viewer,
                   hs_task *task) { return of(viewer).view().pid(*of(task).subject_.process); },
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

void HostState::finish_command() {
    while (hs_has_backlog(&sched)) {
        hs_tick(&sched, now);
    }
}

void HostState::answer_woken() {
    // After a fault, answering a client can wake it again, so the list may grow meanwhile.
    // NOLINTNEXTLINE(modernize-loop-convert)
    for (std::size_t i = 0; i < woken.size(); ++i) {
        woken[i]->woken();
    }
    woken.clear();
}

Client::Client(HostState &host, Socket &socket, Peer peer)
    : hs_task{}, host_(host), socket_(socket), peer_(peer.credentials), charged_(peer.charged),
      process_(std::move(peer.process)), subject_{process_, charged_,
                                                  groups_of_peer(socket.fd(), peer_.gid)},
      is_certain_(peer.is_certain), task_refusal_(peer.task_refusal), thread_(peer_.pid) {
    hs_task_open(&host.sched, this);
    hs_task_set_process(this, reinterpret_cast<std::uintptr_t>(process_.get()));
    const auto [place, inode] = pid_namespace_of(*process_);
    if (place == PidNamespace::Place::outside) {
        hs_task_set_pid_ns(this, HS_OUTER_PID_NS, HS_NEVER);
    } else if (place == PidNamespace::Place::inside) {
        hs_task_set_pid_ns(this, inode != 0 ? inode : unknown_pid_namespace,
                           inode != 0 ? host.now : HS_NEVER);
    }
}

Client::~Client() {
    hs_task_close(this, host_.now);
    std::erase(host_.woken, this);
    socket_.shut_down();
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
    ucred sender{};
    const ssize_t got = socket_.receive(parts, sender);
    if (got < static_cast<ssize_t>(sizeof header)) {
        return got == -EAGAIN;
    }
    socket_.has_descriptors_in_flight();
    // Whatever is sent from now on under the process's pid comes from that process, while it lives.
    const bool is_certain = std::exchange(is_certain_, is_certain_ || !socket_.has_message());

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
        announce_attention();
    } else {
        handle(header, {argument.data(), got - sizeof header}, sender, is_certain);
    }
    return true;
}

/// Decides whether the request is an administrator's. Returns an errno if it must not be handled.
int Client::authorize(const ucred &sender, bool is_certain) {
    request_.admin = false;
    if (!hs_checks_admin(&request_)) {
        return request_.command == HETSCHED_SETUP ? task_refusal_ : 0;
    }
    request_.admin = is_administrator(*process_, peer_.uid) &&
                     (sender.uid == peer_.uid || is_administrator(*process_, sender.uid));
    // A sender that gave up while the host was stalled has reported that nothing was done.
    if (socket_.hung_up() || process_->exited()) {
        return -ECONNRESET;
    }
    // The pid may have passed to a privileged process since the request was sent. Only the true
    // sender can repeat it.
    return request_.admin && !is_certain ? -ERESTART : 0;
}

/// A thread id from another pid namespace means nothing here; the main thread is used instead.
void Client::adopt_thread(pid_t caller) {
    if (caller != claimed_thread_) {
        claimed_thread_ = caller;
        thread_ = process_->has_thread(caller) ? caller : peer_.pid;
    }
}

int Client::add_outsider() {
    std::optional<Subject> found = find_subject(*process_, request_.arg.process.pid);
    request_.found = found.has_value();
    if (!found) {
        return hs_handle(this, &request_, host_.now);
    }
    // The connection's socket, and the process's pidfd.
    DescriptorQuota::Charge charge = host_.descriptors.take(outsiders_uid, 2);
    if (!charge) {
        return -ENFILE;
    }

    std::swap(subject_, *found);
    const pid_t own_thread = std::exchange(thread_, subject_.process->pid());
    const int result = hs_handle(this, &request_, host_.now);
    if (result == 0) {
        outsider_charge_ = std::move(charge);
    } else {
        std::swap(subject_, *found);
        thread_ = own_thread;
    }
    return result;
}

void Client::handle(const wire::Request &header, std::span<const char> argument,
                    const ucred &sender, bool is_certain) {
    request_.command = header.command;
    const int known = read_argument(request_, argument.data(), argument.size());
    if (const int refusal = known < 0 ? known : authorize(sender, is_certain)) {
        finish(refusal);
        announce_attention();
        return;
    }
    argument_size_ = known;
    request_.thread = std::uint64_t{1} << 63 | static_cast<u64>(peer_.pid) << 32 | header.thread;
    request_.records = host_.records.data();
    view_.reset();
    if (hs_command_waits(header.command) && !hs_task_is_footprint(this) && !is_outsider()) {
        adopt_thread(hs_task_is_process(this) ? peer_.pid : static_cast<pid_t>(header.thread));
    } else if (hs_makes_footprint(&request_) && user == nullptr) {
        adopt_thread(peer_.pid);
    }

    const int result =
        hs_makes_outsider(this, &request_) ? add_outsider() : hs_handle(this, &request_, host_.now);
    host_.finish_command();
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
    } else {
        announce_attention();
    }
}

/// While a footprint's flag is raised, one `ready` message follows the last reply.
void Client::announce_attention() {
    if (hs_task_is_footprint(this) && hs_task_is_ready(this) && !announced_) {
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
    const bool lists = request_.command == HETSCHED_LIST;
    send({wire::Type::reply, 0}, {reinterpret_cast<const char *>(&request_.arg), argument_size_},
         {host_.records.data(), lists ? hs_list_bytes(&request_.arg.list) : 0});
}

void Client::share_pages() {
    if (page_ || task_refusal_ != 0) {
        send({wire::Type::reply, page_ ? -EBUSY : task_refusal_});
        return;
    }
    DescriptorQuota::Charge charge = host_.in_flight.take(charged_, 2);
    if (!charge) {
        send({wire::Type::reply, -ETOOMANYREFS});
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
    socket_.charge_until_read(std::move(charge));
}

void Client::send(wire::Reply reply, std::span<const char> argument, std::span<const char> records,
                  std::span<const int> fds) {
    std::array<iovec, 3> parts{{{&reply, sizeof reply},
                                {const_cast<char *>(argument.data()), argument.size()},
                                {const_cast<char *>(records.data()), records.size()}}};
    announced_ = reply.type == wire::Type::ready;
    if (socket_.send(parts, fds)) {
        return;
    }
    if (fds.empty()) {
        socket_.shut_down();
    } else {
        send({wire::Type::reply, -errno});
    }
}

} // namespace hetsched::serve
