// SPDX-License-Identifier: MIT
// hetsched-ctl serve
#include "command.hpp"
#include "format.hpp"
#include "hetsched/scan.hpp"
#include "host.hpp"
#include "serve/server.hpp"

#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

namespace hetsched::ctl {
namespace {

/// While it lives, SIGINT and SIGTERM stop the server.
class StopOnSignal {
  public:
    explicit StopOnSignal(serve::Server &server) {
        target = &server;
        install();
    }
    StopOnSignal(const StopOnSignal &) = delete;
    StopOnSignal &operator=(const StopOnSignal &) = delete;
    ~StopOnSignal() { target = nullptr; }

    static void install() {
        std::signal(SIGINT, handle);
        std::signal(SIGTERM, handle);
        std::signal(SIGPIPE, SIG_IGN);
    }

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

/// Never throws: a closed standard error is no reason to stop serving.
void say(const std::string &message) {
    std::fprintf(stderr, "hetsched-ctl: %s\n", message.c_str());
}

/// Each client takes descriptors, and the usual soft limit would allow only a few hundred.
void raise_file_limit() {
    rlimit limit{};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/// Returns the names of those added, for the greeting.
std::string add_scanned_units(serve::Server &server) {
    std::string names;
    for (const hetsched_unit &unit : detail::scan_units()) {
        const std::string_view name = detail::text(unit.name);
        if (const int error = server.add_unit(unit)) {
            say(fmt::format("leaving out {}: {}", name, detail::explain(error)));
        } else {
            names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
        }
    }
    return names;
}

void serve(const Arguments &arguments) {
    const std::string path =
        arguments.has("--socket") ? arguments.at("--socket") : default_socket();
    constexpr std::size_t longest = sizeof(sockaddr_un::sun_path) - 1;
    if (path.empty() || path.size() > longest) {
        refuse("the socket's path has {} bytes; give --socket one of 1 to {}", path.size(),
               longest);
    }

    raise_file_limit();
    serve::Server server;
    const StopOnSignal stopper(server);
    // Units come first, so that no client can find the host empty.
    const std::string names = arguments.has("--no-scan") ? "" : add_scanned_units(server);
    StopOnSignal::install(); // some OpenCL drivers put in handlers of their own as they load
    server.listen(path);

    say(fmt::format("serving {} at {}", names.empty() ? "no units yet" : names, printable(path)));
    if (access(detail::device_path, F_OK) == 0) {
        say(fmt::format("{} exists, and programs prefer it; set HETSCHED_HOST={} for those that "
                        "should come here",
                        detail::device_path, printable(path)));
    }
    server.run();
}

} // namespace

Command serve_command() {
    return {"serve",
            "Be the host, in the foreground, without the module",
            {{"--socket", "PATH", "Default: as HETSCHED_HOST, else /run/hetsched.sock"},
             {"--no-scan", nullptr, "Start with no units"}},
            serve};
}

} // namespace hetsched::ctl
