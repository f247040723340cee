// SPDX-License-Identifier: MIT
// hetsched-ctl serve
#include "base/fd.hpp"
#include "base/wire.hpp"
#include "devices/scan.hpp"
#include "hetsched-ctl/common/command.hpp"
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/common/host.hpp"
#include "hetsched-ctl/config/config.hpp"
#include "serve/server.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace hetsched::ctl {
namespace {

/// Makes SIGINT and SIGTERM stop the server, for as long as this object exists.
class StopOnSignal {
  public:
    explicit StopOnSignal(serve::Server &server) {
        target = &server;
        std::signal(SIGINT, handle);
        std::signal(SIGTERM, handle);
        std::signal(SIGPIPE, SIG_IGN);
    }
    StopOnSignal(const StopOnSignal &) = delete;
    StopOnSignal &operator=(const StopOnSignal &) = delete;
    ~StopOnSignal() { target = nullptr; }

  private:
    static void handle(int /*signal*/) {
        const int saved = errno;
        if (serve::Server *server = target) {
            server->stop();
        }
        errno = saved;
    }

    static inline std::atomic<serve::Server *> target;
};

/// Each client takes descriptors, and the usual soft limit would allow only a few hundred.
void raise_file_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/// Returns the names of the units added, for the start-up message.
std::string add_scanned_units(serve::Server &server) {
    std::string names;
    for (const hetsched_unit &unit : detail::scan_units()) {
        const std::string_view name = detail::text(unit.name);
        if (const int error = server.add_unit(unit)) {
            print_message(fmt::format("leaving out {}: {}", name, detail::explain(error)));
        } else {
            names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
        }
    }
    return names;
}

/// Applies the file's units and rules, and returns the units' names.
std::string configure(serve::Server &server, const Config &config) {
    const auto check = [](int error) {
        if (error != 0) {
            fail("cannot follow the configuration: {}", detail::explain(error));
        }
    };
    const Config::Changes changes = config.changes({server.limits()});
    std::string names;
    for (const Config::UnitChange &change : changes.units) {
        check(server.add_unit(change.after));
        names += fmt::format("{}{}", names.empty() ? "" : ", ", detail::text(change.after.name));
    }
    for (const Config::RuleChange &change : changes.rules) {
        check(server.set_rule(change.after));
    }
    changes.print_warnings({});
    return names;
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

    raise_file_limit();
    serve::Server server;
    const StopOnSignal stopper(server);
    // Units come first, so that no client can find the host empty.
    const std::string names = arguments.has("--config")
                                  ? configure(server, Config(arguments.at("--config")))
                              : arguments.has("--no-scan") ? ""
                                                           : add_scanned_units(server);
    server.listen(path);

    print_message(
        fmt::format("serving {} at {}", names.empty() ? "no units yet" : names, printable(path)));
    if (access(detail::device_path, F_OK) == 0) {
        print_message(
            fmt::format("{} exists, and programs prefer it; set HETSCHED_HOST={} for those that "
                        "should come here",
                        detail::device_path, printable(path)));
    }
    announce_ready();
    server.run();
}

} // namespace

Command serve_command() {
    return {"serve",
            "Be the host, in the foreground, without the module",
            {{"--socket", "PATH", "Default: as HETSCHED_HOST, else /run/hetsched.sock"},
             {"--no-scan", nullptr, "Start with no units"},
             {"--config", "FILE", "Start with the file's units and rules"}},
            serve};
}

} // namespace hetsched::ctl
