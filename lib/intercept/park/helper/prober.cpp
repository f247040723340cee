// SPDX-License-Identifier: MIT
// Watches over the throwaway process, which the driver may crash or hang, and records the verdict.
#include "base/fd.hpp"
#include "base/spawn.hpp"
#include "intercept/park/checkpoint_calls.hpp"
#include "intercept/park/helper/commands.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

namespace hetsched::intercept::park {
namespace {

using namespace std::chrono_literals;

/// Time is counted in these, so that a stop of the whole job does not count.
constexpr std::chrono::milliseconds probe_tick = 20ms;
/// After this, the holder of the lock is taken to be stopped.
constexpr Time longest_lock_wait = 30s;
constexpr Time longest_throwaway = 150s;

/// Waits a tick, or until `fd` can be read. If the program has ended, so does the probe, since the
/// next program may need the memory.
bool wait_a_tick(int fd = -1) {
    std::array<pollfd, 2> events{{{helper_socket, POLLIN, 0}, {fd, POLLIN, 0}}};
    poll(events.data(), events.size(), probe_tick.count());
    if (events[0].revents != 0) {
        _exit(0);
    }
    return events[1].revents != 0;
}

Fd take_lock(const std::string &path) {
    Fd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
    for (Time waited{}; waited < longest_lock_wait && flock(lock.get(), LOCK_EX | LOCK_NB) != 0 &&
                        errno == EWOULDBLOCK;
         waited += probe_tick) {
        wait_a_tick();
    }
    return lock;
}

Verdict verdict_on_death(int status) {
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        return {HETSCHED_OBSTACLE_UNPROVEN, std::string_view("the throwaway process was killed")};
    }
    const std::string how = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited";
    return {HETSCHED_OBSTACLE_PROBE_FAILED, std::string_view("the process crashed: " + how)};
}

Verdict run_throwaway(const ProbeSetup &setup) {
    const Verdict cannot_start{HETSCHED_OBSTACLE_UNPROVEN,
                               std::string_view("the throwaway process cannot be started")};
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        return cannot_start;
    }
    const Fd reader(ends[0]);
    const pid_t parent = getpid();
    const pid_t child = detail::fork_child([&] {
        close(helper_socket);
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) {
            return 1;
        }
        const Verdict verdict = be_throwaway(setup);
        return write(ends[1], &verdict, sizeof verdict) > 0 ? 0 : 1;
    });
    close(ends[1]);
    if (child < 0) {
        return cannot_start;
    }
    for (Time waited{}; !wait_a_tick(reader.get()); waited += probe_tick) {
        kill(child, SIGCONT);
        if (waited > longest_throwaway) {
            kill(child, SIGKILL);
            return {HETSCHED_OBSTACLE_PROBE_FAILED, std::string_view("the process hung")};
        }
    }
    Verdict verdict;
    const bool answered = read(reader.get(), &verdict, sizeof verdict) == sizeof verdict;
    // Its memory is free only once it has ended.
    const int status = detail::wait_for_exit(child);
    return answered ? verdict : verdict_on_death(status);
}

} // namespace

void probe(const ProbeSetup &setup, bool again) {
    const VerdictFile file(setup.driver);
    const Fd lock = take_lock(file.lock_path());
    std::optional<Verdict> verdict = again ? std::nullopt : file.read();
    if (!verdict) {
        verdict = run_throwaway(setup);
        // A process sees for itself that functions are missing.
        if (verdict->why.view() != old_driver_reason) {
            file.write(*verdict);
        }
    }
    send(helper_socket, &*verdict, sizeof *verdict, MSG_NOSIGNAL);
}

} // namespace hetsched::intercept::park
