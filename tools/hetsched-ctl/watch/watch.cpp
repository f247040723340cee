// SPDX-License-Identifier: MIT
// hetsched-ctl watch
#include "base/fd.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/watch/duties.hpp"
#include "hetsched-ctl/watch/duty_threads.hpp"
#include "hetsched-ctl/watch/state_dir.hpp"
#include "hetsched-ctl/watch/supervisor.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

namespace hetsched::ctl {
namespace {

std::optional<Host> connect_to_watched_host() {
    detail::Connected connected = detail::connect_shared(std::chrono::seconds(3));
    if (!connected.connection) {
        return std::nullopt;
    }
    return Host(std::move(connected.connection));
}

bool watches_system_host() {
    const std::string_view host = detail::host_setting();
    return geteuid() == 0 && (host.empty() || host == "kernel" || host == detail::system_socket);
}

/// Whoever asked for the stop: systemd signals `serve` and its watcher together.
void release_host() {
    if (const pid_t parent = getppid(); parent > 0) {
        kill(parent, WatcherSupervisor::host_released);
    }
}

std::vector<Duty> list_duties(std::optional<std::string> folder) {
    const Connect connect = connect_to_watched_host;
    const bool for_system = watches_system_host();
    if (!folder && for_system) {
        folder = system_state_dir;
    }

    std::vector<Duty> duties;
    duties.push_back({"watch outsiders", std::bind_front(watch_outsiders, connect)});

    if (folder) {
        duties.push_back({"record usage",
                          std::bind_front(record_usage, connect, *folder, release_host),
                          std::chrono::seconds(8)});
    }
    if (for_system) {
        duties.push_back({"try parking", std::bind_front(prove_parking, connect)});
        duties.push_back({"follow the driver", follow_driver});

        duties.push_back({"keep the CDI file", keep_cdi_file});
    }
    return duties;
}

/// Two would charge each outsider twice. A POSIX lock ends with this process, whatever children it
/// leaves, and only root can open the file to take it.
Fd become_only_system_watcher() {
    Fd file(open("/run/hetsched-watch.lock", O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (file && lockf(file.get(), F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN)) {
        fail("the system's host has a watcher already, which `serve` or hetsched.service runs");
    }
    return file;
}

/// The host is given priority, and the watcher would inherit it.
void give_up_priority() {
    const sched_param ordinary{};
    if (const int policy = sched_getscheduler(0); policy == SCHED_FIFO || policy == SCHED_RR) {
        sched_setscheduler(0, SCHED_OTHER, &ordinary);
    }
    if (getpriority(PRIO_PROCESS, 0) < 0) {
        setpriority(PRIO_PROCESS, 0, 0);
    }
}

} // namespace

void hetsched_ctl_run(const Arguments &arguments) {
    const std::vector<Duty> duties = list_duties(given_state_dir(arguments));
    const Fd lock = watches_system_host() ? become_only_system_watcher() : Fd();
    give_up_priority();
    for (const int signal : {SIGPIPE, SIGXFSZ, SIGTTOU}) {
        std::signal(signal, SIG_IGN);
    }
    sigset_t stopping;
    sigemptyset(&stopping);
    for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
        sigaddset(&stopping, signal);
    }
    pthread_sigmask(SIG_BLOCK, &stopping, nullptr);

    DutyThreads threads(duties);
    TEMP_FAILURE_RETRY(sigwaitinfo(&stopping, nullptr));
    // Exit handlers would destroy what a thread that is stuck still uses.
    _exit(threads.stop() ? 0 : 1);
}

} // namespace hetsched::ctl
