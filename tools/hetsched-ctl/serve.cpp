// SPDX-License-Identifier: MIT
// hetsched-ctl serve
#include "base/fd.hpp"
#include "base/wire.hpp"
#include "control/command.hpp"
#include "control/format.hpp"
#include "control/host.hpp"
#include "hetsched-ctl/cdi/socket_folder.hpp"
#include "hetsched-ctl/start_up/start_up.hpp"
#include "hetsched-ctl/watch/state_dir.hpp"
#include "hetsched-ctl/watch/supervisor.hpp"
#include "serve/server.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <thread>

namespace hetsched::ctl {
namespace {

/// Gives the system socket its second name, unless another host has that.
class SystemSocketLink {
  public:
    explicit SystemSocketLink(const std::string &socket) {
        if (socket != detail::system_socket || detail::connect_socket(link_).connection) {
            return;
        }
        if (mkdir(link_.parent_path().c_str(), 0) == 0) {
            chmod(link_.parent_path().c_str(), 0755);
        }
        unlink(link_.c_str());
        made_ = link(socket.c_str(), link_.c_str()) == 0;
        if (!made_) {
            print_message(fmt::format("cannot make {} for containers: {}", link_.string(),
                                      std::strerror(errno)));
        }
    }
    SystemSocketLink(const SystemSocketLink &) = delete;
    SystemSocketLink &operator=(const SystemSocketLink &) = delete;
    ~SystemSocketLink() {
        if (made_) {
            unlink(link_.c_str());
        }
    }

  private:
    const std::filesystem::path link_ = detail::system_socket_link;
    bool made_ = false;
};

/// Each client takes descriptors, and the usual soft limit would allow only a few hundred.
void raise_file_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/// Makes the first attempt, on a server that does not run yet. Returns the names of the units.
std::string configure(serve::Server &server, StartUp &start_up) {
    const Config::Changes changes = start_up.begin([&] {
        return HostAccess{
            {server.limits()},
            [&](const Config::UnitChange &change) { return server.add_unit(change.after); },
            [&](const hetsched_rule &rule) { return server.set_rule(rule); }};
    });
    std::string names;
    for (const Config::UnitChange &change : changes.units) {
        names += fmt::format("{}{}", names.empty() ? "" : ", ", detail::text(change.after.name));
    }
    return names;
}

/// Makes the later attempts as a client, from a thread of their own, so that the server's loop
/// waits for none of them.
std::jthread complete_start_up(const std::shared_ptr<serve::Server> &server, StartUp &start_up,
                               const std::string &path) {
    if (start_up.is_complete()) {
        return {};
    }
    const auto connect = [weak = std::weak_ptr(server)]() -> std::optional<Host> {
        const auto running = weak.lock();
        if (!running) {
            return std::nullopt;
        }
        return StartUp::host_from(detail::connect_pair([&](int fd) { running->adopt(fd); }));
    };
    return std::jthread([&start_up, path, connect](const std::stop_token &stop) {
        start_up.complete(path, connect, stop);
    });
}

/// As sd_notify(3), so that systemd starts what depends on the host only once it listens.
void announce_ready() {
    const char *name = getenv("NOTIFY_SOCKET");
    auto address = name != nullptr ? wire::address(name) : std::nullopt;
    if (!address) {
        return;
    }
    const auto size = offsetof(sockaddr_un, sun_path) + std::string_view(name).size();
    if (address->sun_path[0] == '@') {
        address->sun_path[0] = '\0';
    }
    constexpr std::string_view message = "READY=1";
    const Fd sender(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sendto(sender.get(), message.data(), message.size(), MSG_DONTWAIT,
           reinterpret_cast<const sockaddr *>(&*address), static_cast<socklen_t>(size));
}

void serve(const Arguments &arguments) {
    const std::string path =
        arguments.has("--socket") ? arguments.at("--socket") : default_socket();
    constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 1;
    if (path.empty() || path.size() > longest) {
        fail_usage("the socket's path has {} bytes; give --socket one of 1 to {}", path.size(),
                   longest);
    }

    if (arguments.has("--config") && arguments.has("--no-scan")) {
        fail_usage("with --config, the file says whether to scan; leave out --no-scan");
    }

    const std::optional<std::string> state_dir = given_state_dir(arguments);
    StartUp start_up(arguments.has("--config")
                         ? Config(arguments.at("--config"), Config::Names::later)
                         : Config::without_file(!arguments.has("--no-scan")));
    raise_file_limit();
    // Clients must find the host gone while the watcher writes its last record.
    std::optional<WatcherSupervisor> supervisor;
    // The thread outlives the server, whose end answers any call that it is waiting in.
    std::jthread completing;
    auto server = std::make_shared<serve::Server>();
    // Units come first, so that no client can find the host empty.
    const std::string names = configure(*server, start_up);
    WatcherSupervisor::block_signals();
    std::signal(SIGPIPE, SIG_IGN);
    server->listen(path);
    const SystemSocketLink link(path);
    try {
        renew_socket_folder(path);
    } catch (const std::runtime_error &error) {
        print_message(error.what());
    }
    start_up.publish(path);

    print_message(
        fmt::format("serving {} at {}", names.empty() ? "no units yet" : names, printable(path)));
    if (access(detail::device_path, F_OK) == 0) {
        print_message(
            fmt::format("{} exists, and programs prefer it; set HETSCHED_HOST={} for those that "
                        "should come here",
                        detail::device_path, printable(path)));
    }
    completing = complete_start_up(server, start_up, path);
    supervisor.emplace(path, state_dir, [weak = std::weak_ptr(server)] {
        if (const auto running = weak.lock()) {
            running->stop();
        }
    });
    announce_ready();
    server->run();
    completing.request_stop();
}

} // namespace

Command serve_command() {
    return {"serve",
            "Be the host, in the foreground, without the module",
            {{"--socket", "PATH", "Default: as HETSCHED_HOST, else /run/hetsched.sock"},
             {"--no-scan", nullptr, "Start with no units"},
             {"--config", "FILE", "Start with the file's units and rules"},
             state_dir_option},
            serve};
}

} // namespace hetsched::ctl
