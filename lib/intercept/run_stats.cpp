// SPDX-License-Identifier: MIT
#include "intercept/run_stats.hpp"

#include "base/fd.hpp"
#include "intercept/environment.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <system_error>

namespace hetsched::intercept {
namespace {

constexpr std::string_view file_name = "hetsched-stats";

RunStats *map(int fd) {
    void *memory = mmap(nullptr, sizeof(RunStats), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory != MAP_FAILED ? static_cast<RunStats *>(memory) : nullptr;
}

/// A daemon may outlive `run`, and the pid in the path may then be another process's. So check that
/// the file is ours.
RunStats *open_stats(const char *path) {
    std::array<char, 64> target{};
    if (path == nullptr || readlink(path, target.data(), target.size() - 1) < 0 ||
        !std::string_view(target.data()).starts_with("/memfd:" + std::string(file_name))) {
        return nullptr;
    }
    const Fd file(open(path, O_RDWR | O_CLOEXEC));
    struct stat status {};
    return fstat(file.get(), &status) == 0 && status.st_size == sizeof(RunStats) ? map(file.get())
                                                                                 : nullptr;
}

} // namespace

RunStats &RunStats::inherited() {
    static RunStats discarded;
    static RunStats *const shared = open_stats(secure_getenv(stats_variable));
    return shared != nullptr ? *shared : discarded;
}

RunStats &RunStats::create() {
    const Fd made(memfd_create(file_name.data(), MFD_CLOEXEC));
    // The descriptor must not take the number of a standard stream that is closed.
    Fd file(made ? fcntl(made.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1);
    RunStats *stats =
        file && ftruncate(file.get(), sizeof(RunStats)) == 0 ? map(file.get()) : nullptr;
    if (stats == nullptr) {
        throw std::system_error(errno, std::generic_category(), "cannot keep statistics");
    }
    const auto path = "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(file.release());
    setenv(stats_variable, path.c_str(), 1);
    return *stats;
}

void RunStats::add(const RunStats &other) {
    launches += other.launches;
    unscheduled += other.unscheduled;
    held_ns += other.held_ns;
    waited_ns += other.waited_ns;
    grants += other.grants;
}

void Stopwatch::start() {
    since_ = Clock::now();
}

void Stopwatch::stop() {
    if (const Clock::time_point since = since_.exchange(stopped); since != stopped) {
        total_ns_ += (Clock::now() - since).count();
    }
}

void Stopwatch::flush() {
    Clock::time_point since = since_;
    const Clock::time_point now = Clock::now();
    // Only the thread that moves since_ adds this interval.
    if (since != stopped && since_.compare_exchange_strong(since, now)) {
        total_ns_ += (now - since).count();
    }
}

} // namespace hetsched::intercept
