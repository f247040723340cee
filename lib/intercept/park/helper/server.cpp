// SPDX-License-Identifier: MIT
// The helper's life beside one process.
#include "intercept/park/checkpoint_calls.hpp"
#include "intercept/park/helper/checkpointer.hpp"
#include "intercept/park/helper/commands.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

namespace hetsched::intercept::park {
namespace {

/// The same on every architecture. Old headers lack it.
constexpr long pidfd_open_call = 434;

/// The socket is not enough: a call of the driver may never return once the process has gone, and
/// a child that was cloned without fork handlers keeps the socket open.
[[noreturn]] void end_with(ProcessId process) {
    pollfd ended{static_cast<int>(syscall(pidfd_open_call, process.pid, 0)), POLLIN, 0};
    while (process.state() != ProcessId::State::gone &&
           poll(&ended, 1, ended.fd >= 0 ? -1 : 200) <= 0) {
    }
    _exit(0);
}

void send_reply(const Reply &reply) {
    send(helper_socket, &reply, sizeof reply, MSG_NOSIGNAL);
}

Reply start_driver(const DriverLibrary &driver) {
    const auto failure = [](Outcome outcome, hetsched_obstacle obstacle, std::string_view why) {
        return Reply{.outcome = outcome, .obstacle = obstacle, .why = why};
    };
    if (!driver.load_error().empty()) {
        return failure(Outcome::unknown, HETSCHED_OBSTACLE_HELPER, driver.load_error());
    }
    if (!has_checkpoint_calls(driver.handle())) {
        return failure(Outcome::unknown, HETSCHED_OBSTACLE_DRIVER, old_driver_reason);
    }
    if (const CallResult result = driver.call("cuInit", 0U); !result) {
        const bool hidden =
            result.code == CallResult::no_device || result.code == CallResult::invalid_device;
        return failure(hidden ? Outcome::card_hidden : Outcome::unknown, HETSCHED_OBSTACLE_HELPER,
                       driver.describe(result));
    }
    return {.outcome = Outcome::running};
}

} // namespace

void serve(const std::string &driver_path, ProcessId process) {
    std::thread(end_with, process).detach();
    const DriverLibrary driver(driver_path);
    const Reply hello = start_driver(driver);
    if (hello.outcome != Outcome::running) {
        send_reply(hello);
        return;
    }
    Checkpointer checkpointer(driver, process);
    send_reply(hello);

    // All signals are blocked. When a whole job is told to end, a parked process may need its
    // memory once more to save its work, so SIGTERM counts only while the process is running.
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    const Fd terminated(signalfd(-1, &terminate, SFD_CLOEXEC));
    for (bool needed = false;;) {
        std::array<pollfd, 2> events{
            {{helper_socket, POLLIN, 0}, {needed ? -1 : terminated.get(), POLLIN, 0}}};
        TEMP_FAILURE_RETRY(poll(events.data(), events.size(), -1));
        Request request;
        if (recv(helper_socket, &request, sizeof request, MSG_DONTWAIT) != sizeof request ||
            request.card_count > request.cards.size() ||
            (request.action == Action::measure && request.card_count == 0)) {
            return;
        }
        const Reply reply = checkpointer.handle(request);
        needed = reply.outcome == Outcome::parked;
        send_reply(reply);
    }
}

} // namespace hetsched::intercept::park
