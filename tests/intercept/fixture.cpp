// SPDX-License-Identifier: MIT
#include "fixture.hpp"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <unistd.h>

namespace hetsched::test {
namespace {

Process holder(const std::string &unit, const std::function<void(hetsched_grant *)> &step) {
    Process child = Process::fork([&] {
        hetsched_grant *grant = nullptr;
        if (hetsched_acquire(unit.c_str(), &grant) != 0) {
            throw std::runtime_error(hetsched_last_error());
        }
        std::puts("holding");
        for (;;) {
            step(grant);
        }
        return 0;
    });
    if (!child.prints("holding")) {
        throw std::runtime_error("cannot take " + unit + ": " + child.err());
    }
    return child;
}

} // namespace

std::string built(const std::string &path) {
    return support::program("../" + path);
}

Words under_run(const Words &command, const Words &flags) {
    Words words{support::program("hetsched-ctl"), "run"};
    words.insert(words.end(), flags.begin(), flags.end());
    words.emplace_back("--");
    words.insert(words.end(), command.begin(), command.end());
    return words;
}

Stats::Stats(const std::string &err) {
    const std::size_t line = err.rfind("hetsched-ctl: held ");
    if (line == std::string::npos ||
        std::sscanf(err.c_str() + line, "hetsched-ctl: held %lf s, waited %lf s, %u %*[a-z] (%u",
                    &held, &waited, &launches, &unscheduled) < 3) {
        throw std::runtime_error("there are no statistics in: " + err);
    }
    before = err.substr(0, line);
}

std::uint64_t busy_ns(const Host &host, const std::string &unit) {
    return host.unit(unit).at("busy_ns");
}

std::uint64_t grants(const Host &host, const std::string &unit) {
    return host.unit(unit).at("grants");
}

std::string task_field(const Host &host, pid_t pid, const std::string &field) {
    const nlohmann::json task = host.task(pid);
    return task.is_null() ? "" : task.at(field).dump();
}

Process hog(const std::string &unit) {
    return holder(unit, [](hetsched_grant *) { pause(); });
}

Process yielding_holder(const std::string &unit, const std::string &ticks, std::size_t offset) {
    const auto now = [&, file = -1]() mutable {
        std::uint32_t value = 0;
        file = file < 0 ? open(ticks.c_str(), O_RDONLY) : file;
        if (pread(file, &value, sizeof value, static_cast<off_t>(offset)) != sizeof value) {
            std::puts("cannot read the ticks");
        }
        return value;
    };
    return holder(unit, [read = now](hetsched_grant *grant) mutable {
        const std::uint32_t before = read();
        std::this_thread::sleep_for(500us);
        if (read() != before) {
            std::puts("overlap");
        }
        hetsched_checkpoint(grant);
    });
}

} // namespace hetsched::test
