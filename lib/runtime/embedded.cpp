// SPDX-License-Identifier: MIT
#include "runtime/embedded.hpp"

#include "base/fork.hpp"
#include "base/signals.hpp"
#include "base/warn.hpp"
#include "devices/scan.hpp"
#include "serve/server.hpp"

#include <mutex>
#include <thread>
#include <utility>

namespace hetsched::detail {
namespace {

constexpr auto look_interval = std::chrono::milliseconds(200);

struct Embedded {
    std::mutex mutex;
    std::shared_ptr<serve::Server> server;
    bool announced = false;
};

/// It does not read the environment, which the program may be changing.
void give_way(Embedded &embedded) {
    do {
        std::this_thread::sleep_for(look_interval);
    } while (!connect_kernel().connection && !connect_socket(system_socket).connection);

    // The server's thread destroys it, and that sends each task looking for a host.
    const std::lock_guard lock(embedded.mutex);
    embedded.server->stop();
    embedded.server.reset();
}

void start(Embedded &embedded, bool stand_in) {
    auto server = std::make_shared<serve::Server>();
    for (const hetsched_unit &unit : scan_units()) {
        server->add_unit(unit);
    }

    const SignalsBlocked blocked;
    std::thread([server] {
        pthread_setname_np(pthread_self(), "hetsched-host");
        server->run();
    }).detach();
    embedded.server = server;
    if (stand_in) {
        std::thread(give_way, std::ref(embedded)).detach();
    }
}

/// Starts the host at first use. As a `stand_in`, it says so, and stops when a shared host appears.
Connected connect_embedded(bool stand_in) {
    auto &embedded = per_process<Embedded>();
    const std::lock_guard lock(embedded.mutex);
    try {
        if (!embedded.server) {
            start(embedded, stand_in);
        }
    } catch (const std::runtime_error &error) {
        return {nullptr, -ENOMEM,
                std::string("cannot start a host inside this process: ") + error.what()};
    }
    if (stand_in && !std::exchange(embedded.announced, true)) {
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
    return shared.connection || !setting.empty() || !fresh ? std::move(shared)
                                                           : connect_embedded(true);
}

} // namespace hetsched::detail
