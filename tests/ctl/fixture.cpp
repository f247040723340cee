// SPDX-License-Identifier: MIT
#include "fixture.hpp"

#include "client/connection.hpp"

#include <unistd.h>

#include <sstream>

namespace hetsched::ctl::test {
namespace {

using detail::sized;

int run_client(const Client &client) {
    const detail::Connected connected = detail::connect_shared();
    if (!connected.connection) {
        throw std::runtime_error(connected.problem);
    }
    const auto call = [&](unsigned command, auto &arg) {
        const int error = connected.connection->call(command, &arg);
        if (error != 0 && error != -ESHUTDOWN && error != -EINTR) {
            throw std::runtime_error(detail::explain(error));
        }
    };
    auto setup = sized<hetsched_setup>();
    detail::set_text(setup.name, client.name);
    setup.affinity[HETSCHED_KIND_CUSTOM] = 1;
    setup.memory = client.memory;
    call(HETSCHED_SETUP, setup);
    auto wait = sized<hetsched_wait>();
    call(HETSCHED_ACQUIRE, wait);
    std::puts("granted");

    if (client.behaviour == Client::leaves) {
        auto release = sized<hetsched_leave>();
        call(HETSCHED_RELEASE, release);
        std::puts("idle");
    }
    if (client.behaviour == Client::gives_up) {
        do {
            usleep(1000);
            const auto limit = std::chrono::steady_clock::now().time_since_epoch() +
                               std::chrono::milliseconds(100);
            wait.deadline_ns = std::chrono::nanoseconds(limit).count();
        } while (connected.connection->call(HETSCHED_CHECKPOINT, &wait) == 0);
        std::puts("idle");
    }
    while (client.behaviour != Client::yields) {
        pause();
    }
    for (;;) {
        usleep(1000);
        call(HETSCHED_CHECKPOINT, wait);
    }
}

} // namespace

testing::AssertionResult exits_with(const Result &result, int status, std::string_view cause) {
    if (result.status == status && result.out.empty() && contains(result.err, cause)) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "status " << result.status << ", output '" << result.out
                                       << "', message '" << result.err << "'";
}

testing::AssertionResult contains(const std::string &text, std::string_view part) {
    if (text.find(part) != std::string::npos) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "'" << part << "' is not in:\n" << text;
}

testing::AssertionResult fits_a_terminal(const std::string &text) {
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line);) {
        if (line.size() > 80 ||
            !std::ranges::all_of(line, [](unsigned char c) { return c >= ' ' && c <= '~'; })) {
            return testing::AssertionFailure() << testing::PrintToString(line);
        }
    }
    return testing::AssertionSuccess();
}

Result without_host(const Words &arguments) {
    const TempDir dir;
    Words argv{program("hetsched-ctl")};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    return run(argv, {.env = {{"HETSCHED_HOST", dir.file("absent")}}});
}

void WithHost::add_dev(const Words &settings) {
    Words arguments{"unit", "add", "dev", "--kind", "custom"};
    arguments.insert(arguments.end(), settings.begin(), settings.end());
    host.must(arguments);
}

Process WithHost::holder(const Client &client) {
    Process process = Process::fork([&] { return run_client(client); }, client.options);
    if (!process.prints("granted")) {
        throw std::runtime_error("the client got no grant: " + process.err());
    }
    return process;
}

Process WithHost::waiter(const Client &client) {
    Process process = Process::fork([&] { return run_client(client); }, client.options);
    if (!host.reaches(process.pid(), "waiting")) {
        throw std::runtime_error("the client does not wait: " + process.err());
    }
    return process;
}

} // namespace hetsched::ctl::test
