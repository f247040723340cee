// SPDX-License-Identifier: MIT
#include "support/host.hpp"

#include "base/abi.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace hetsched::support {
namespace {

using detail::sized;

constexpr const char *variable = "HETSCHED_HOST";

// Read before main(), since each Host changes the variable.
const bool started_for_kernel =
    getenv(variable) != nullptr && getenv(variable) == std::string_view("kernel");

/// Calls `remove` on the first record of a list until there is none.
template <typename Record, typename Remove> bool drain(int fd, unsigned what, Remove remove) {
    for (;;) {
        Record record{};
        auto list = sized<hetsched_list>();
        list.what = what;
        list.record_size = sizeof(record);
        list.count = 1;
        list.records = reinterpret_cast<std::uintptr_t>(&record);
        if (ioctl(fd, HETSCHED_LIST, &list) != 0 || (list.count != 0 && remove(record) != 0)) {
            return false;
        }
        if (list.count == 0) {
            return true;
        }
    }
}

/// Returns 0 or an errno.
int reset_module() {
    const int fd = open("/dev/hetsched", O_RDWR | O_CLOEXEC);
    if (fd < 0) {
        return errno;
    }
    const auto remove_unit = [fd](const hetsched_unit &unit) {
        auto target = sized<hetsched_target>();
        target.unit = unit.id;
        return ioctl(fd, HETSCHED_UNIT_REMOVE, &target);
    };
    const auto forget_rule = [fd](hetsched_rule rule) {
        rule.value = 0;
        return ioctl(fd, HETSCHED_RULE_SET, &rule);
    };
    auto on = sized<hetsched_switch>();
    const bool done = drain<hetsched_unit>(fd, HETSCHED_LIST_UNITS, remove_unit) &&
                      drain<hetsched_rule>(fd, HETSCHED_LIST_RULES, forget_rule) &&
                      ioctl(fd, HETSCHED_SWITCH, &on) == 0;
    const int error = done ? 0 : errno;
    close(fd);
    return error;
}

bool accepts_connections(const std::string &path) {
    sockaddr_un address{};
    address.sun_family = AF_UNIX;
    detail::set_text(address.sun_path, path);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    const bool accepted = connect(fd, reinterpret_cast<sockaddr *>(&address), sizeof(address)) == 0;
    close(fd);
    return accepted;
}

} // namespace

Host::Kind Host::default_kind() {
    return started_for_kernel ? Kind::kernel : Kind::serve;
}

Host::Host(Kind kind) : kind_(kind), address_(is_kernel() ? "kernel" : dir_.file("socket")) {
    if (!is_kernel()) {
        restart_serve();
    } else if (const int error = reset_module()) {
        throw std::system_error(error, std::generic_category(),
                                "cannot reset /dev/hetsched; run this through tests/vm/run");
    }
    if (const char *previous = getenv(variable)) {
        previous_address_ = previous;
    }
    setenv(variable, address_.c_str(), 1);
}

Host::~Host() {
    if (is_kernel()) {
        reset_module();
    }
    if (previous_address_) {
        setenv(variable, previous_address_->c_str(), 1);
    } else {
        unsetenv(variable);
    }
}

Result Host::ctl(const Words &arguments, Options options) const {
    Words argv{program("hetsched-ctl")};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    options.env.emplace(variable, address_);
    return run(argv, options);
}

std::string Host::must(const Words &arguments) const {
    const Result result = ctl(arguments);
    if (result.status != 0) {
        std::string command = "hetsched-ctl";
        for (const std::string &word : arguments) {
            command += ' ' + word;
        }
        throw std::runtime_error(command + " gave status " + std::to_string(result.status) + ": " +
                                 result.err);
    }
    return result.out;
}

nlohmann::json Host::status() const {
    return nlohmann::json::parse(must({"status", "--json"}));
}

nlohmann::json Host::unit(std::string_view name) const {
    const nlohmann::json all = status();
    for (const auto &entry : all.at("units")) {
        if (entry.at("name").get<std::string>() == name) {
            return entry;
        }
    }
    return nullptr;
}

nlohmann::json Host::task(pid_t pid) const {
    nlohmann::json all = status();
    for (auto &owner : all.at("units")) {
        for (auto &entry : owner.at("tasks")) {
            if (entry.at("pid").get<pid_t>() == pid) {
                entry["unit"] = owner.at("name");
                return entry;
            }
        }
    }
    return nullptr;
}

std::string Host::state(pid_t pid) const {
    const nlohmann::json found = task(pid);
    return found.is_null() ? "" : found.at("state").get<std::string>();
}

bool Host::reaches(pid_t pid, std::string_view wanted) const {
    return eventually([&] { return state(pid) == wanted; });
}

const Process &Host::serve() const {
    if (!serve_) {
        throw std::runtime_error("no serve is running; skip this test on the kernel host");
    }
    return *serve_;
}

Result Host::kill_serve(int signal) {
    serve().signal(signal);
    Result result = serve().finish();
    serve_.reset();
    return result;
}

void Host::restart_serve(const Options &options, const Words &arguments) {
    if (is_kernel()) {
        throw std::runtime_error("there is no serve to restart; skip this test on the kernel host");
    }
    serve_.reset();
    Words command{program("hetsched-ctl"), "serve", "--no-scan", "--socket", address_};
    command.insert(command.end(), arguments.begin(), arguments.end());
    serve_ = Process::spawn(command, options);
    if (!eventually([this] { return !serve().running() || accepts_connections(address_); }) ||
        !serve().running()) {
        throw std::runtime_error("hetsched-ctl serve did not start: " + serve().err());
    }
}

} // namespace hetsched::support
