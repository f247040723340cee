// SPDX-License-Identifier: MIT
// Starts and directs the OpenCL program in load.cpp, on PoCL.
#pragma once

#include "base/fd.hpp"
#include "bench/fixture.hpp"
#include "bench/intercept/control.hpp"

#include <fcntl.h>
#include <sys/stat.h>

namespace hetsched::bench {

inline constexpr std::uint64_t endless = UINT64_MAX;
inline constexpr std::uint32_t deep = 64;

/// Copies of the programs where every user can reach them, and the device as a unit.
class Installation {
  public:
    explicit Installation(const Host &host) : dir_(host.dir()) {
        const support::Result copied =
            support::run({"sh", "-c", R"(cd "$0" && cp -a --parents "$@" && chmod -R a+rX "$2")",
                          support::program(".."), "-t", dir_.path(), "bin/hetsched-ctl",
                          "lib/hetsched", "bench/opencl-load"});
        if (copied.status != 0 || host.ctl({"unit", "scan"}, on_pocl({})).status != 0) {
            throw std::runtime_error("cannot set up the programs and the unit: " + copied.err);
        }
    }

    static support::Options on_pocl(support::Options options) {
        options.env["OCL_ICD_VENDORS"] = "pocl.icd";
        return options;
    }

    [[nodiscard]] std::string file(const std::string &name) const { return dir_.file(name); }

  private:
    const support::TempDir &dir_;
};

class LoadProgram {
  public:
    /// Returns when it has compiled its kernels.
    LoadProgram(const Installation &installation, bool scheduled, support::Options options = {}) {
        static unsigned serial = 0;
        const std::string path = installation.file("control" + std::to_string(serial++));
        support::write_file(path, std::string(page_size(), '\0'));
        chmod(path.c_str(), 0666);
        page_ = Mapping(1, PROT_READ | PROT_WRITE, MAP_SHARED,
                        Fd(open(path.c_str(), O_RDWR | O_CLOEXEC)).get());
        sem_init(&control().go, 1, 0);
        sem_init(&control().done, 1, 0);
        options.env["CONTROL"] = path;
        if (options.uid) {
            options.env["POCL_CACHE_DIR"] =
                installation.file("pocl" + std::to_string(*options.uid));
        }
        support::Words command{installation.file("bench/opencl-load")};
        if (scheduled) {
            command.insert(command.begin(), {installation.file("bin/hetsched-ctl"), "run"});
        }
        process_ = Process::spawn(command, Installation::on_pocl(options));
        time({0, 1, 10});
        time({1, 1, 10});
    }

    [[nodiscard]] ControlBlock &control() const { return *page_.at<ControlBlock>(); }

    void start(const Load &load) const {
        control().load = load;
        sem_post(&control().go);
    }

    /// A program that has warned ran unscheduled, and measured nothing.
    void check() const {
        if (!process_->running() || !process_->err().empty()) {
            throw std::runtime_error("the OpenCL program failed: " + process_->err());
        }
    }

    Time wait() const {
        for (bool done = false; !done; check()) {
            const timespec limit{std::time(nullptr) + 2, 0};
            done = sem_timedwait(&control().done, &limit) == 0;
        }
        return Time(control().elapsed_ns);
    }

    Time time(const Load &load) const {
        start(load);
        return wait();
    }

  private:
    Mapping page_;
    std::optional<Process> process_;
};

/// The kernel's rounds for each millisecond.
inline double speed(const Installation &installation) {
    const LoadProgram program(installation, false);
    constexpr std::uint32_t rounds = 100'000;
    Time least = Time::max();
    for (int i = 0; i < 20; ++i) {
        least = std::min(least, program.time({rounds, 4, 4}) / 4);
    }
    return rounds / (least / one_ms);
}

inline std::uint32_t rounds(double speed, Time length) {
    return static_cast<std::uint32_t>(speed * (length / one_ms));
}

} // namespace hetsched::bench
