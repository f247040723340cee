// SPDX-License-Identifier: MIT
#include "runtime/embedded.hpp"

#include "base/fork.hpp"
#include "base/signals.hpp"
#include "base/warn.hpp"
#include "devices/scan.hpp"
#include "serve/server.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace hetsched::detail {
namespace {

constexpr auto shared_host_poll_interval = std::chrono::milliseconds(200);

struct EmbeddedHost {
    std::mutex mutex;
    std::shared_ptr<serve::Server> server;
    /// Opened just before the server's descriptors, to tell whether the program has closed them.
    std::shared_ptr<PrivateFd> witness;
    bool announced = false;
};

/// Lets go of a server whose descriptors may now be the program's own. Its thread sleeps for
/// ever, so that they are neither used nor closed.
void forget_if_closed(EmbeddedHost &embedded) {
    if (embedded.server && !embedded.witness->intact()) {
        embedded.server.reset();
    }
}

/// Stops the embedded host once a shared one appears. It runs in a thread of its own, so it must
/// not read the environment, which the program may be changing.
void stop_for_shared_host(EmbeddedHost &embedded) {
    do {
        std::this_thread::sleep_for(shared_host_poll_interval);
    } while (!connect_kernel().connection && !connect_system_socket().connection);

    // The server's thread then destroys the server, which closes each task's connection and so
    // makes the task reconnect.
    const std::lock_guard lock(embedded.mutex);
    forget_if_closed(embedded);
    if (const auto server = std::exchange(embedded.server, nullptr)) {
        server->stop();
    }
}

void start_host(EmbeddedHost &embedded, bool is_fallback) {
    const auto witness = std::make_shared<PrivateFd>();
    if (const int error = witness->reset([] { return memfd_create("hetsched", MFD_CLOEXEC); })) {
        throw std::system_error(-error, std::generic_category());
    }
    auto server = std::make_shared<serve::Server>();
    for (const hetsched_unit &unit : scan_units()) {
        server->add_unit(unit);
    }

    const SignalsBlocked blocked;
    std::thread([server, witness] {
        pthread_setname_np(pthread_self(), "hetsched-host");
        server->run([&] {
            while (!witness->intact()) {
                pause();
            }
        });
    }).detach();
    embedded.server = server;
    embedded.witness = witness;
    if (is_fallback) {
        std::thread(stop_for_shared_host, std::ref(embedded)).detach();
    }
}

/// Starts the embedded host at first use. A fallback host warns once, and stops when a shared host
/// appears.
Connected connect_embedded(bool is_fallback) {
    auto &embedded = per_process<EmbeddedHost>();
    const std::lock_guard lock(embedded.mutex);
    forget_if_closed(embedded);
    try {
        if (!embedded.server) {
            start_host(embedded, is_fallback);
        }
    } catch (const std::runtime_error &error) {
        return {nullptr, -ENOMEM,
                std::string("cannot start a host inside this process: ") + error.what()};
    }
    if (is_fallback && !std::exchange(embedded.announced, true)) {
        warn("no shared host is running, so only this process's own tasks are scheduled; to share "
             "with others, start `hetsched-ctl serve` or load the module");
    }
    return connect_pair([&](int fd) { embedded.server->adopt(fd); });
}

} // namespace

Connected connect_shared_or_embedded(bool fresh) {
    const std::string_view setting = host_setting();
    if (setting == "embedded") {
        return connect_embedded(false);
    }
    Connected shared = connect_shared();
    const bool exists =
        shared.connection || shared.error == -ETIME || is_out_of_files(shared.error);
    return exists || !setting.empty() || !fresh ? std::move(shared) : connect_embedded(true);
}

} // namespace hetsched::detail
