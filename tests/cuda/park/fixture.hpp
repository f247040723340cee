// SPDX-License-Identifier: MIT
// Processes on the double that use hetsched-park directly, with no shim and no host.
#pragma once

#include "cuda/memory_fixture.hpp"
#include "intercept/park/helper/claim.hpp"
#include "intercept/park/helper/driver_library.hpp"
#include "intercept/park/helper_client.hpp"

#include <filesystem>
#include <numeric>

namespace hetsched::test {

namespace fs = std::filesystem;
namespace park = intercept::park;
using ClaimKind = park::Claim::Kind;
using Restored = intercept::Parker::Restored;

inline const intercept::Device first_card{
    HETSCHED_KIND_CUDA, {"uuid:40404040-4040-4040-4040-404040404040", "", "cuda:0"}};

inline bool has_ended(pid_t pid) {
    return park::ProcessId::of(pid).state() == park::ProcessId::State::gone;
}

/// The driver is a copy, so that no other test shares its verdict or its claims on host memory.
struct ParkMachine {
    explicit ParkMachine(const card::MemoryParameters &parameters = usual_card)
        : memory(parameters), options{.env = memory.environment()} {
        fs::copy(program("../tests/cuda-double/libcuda.so.1"), driver);
        fs::copy(program("../tests/cuda-double/libnvidia-ml.so.1"), dir.path());
        options.env.insert({{"LD_LIBRARY_PATH", dir.path()},
                            {"XDG_CACHE_HOME", dir.file("cache")},
                            {"HOME", std::nullopt},
                            {"XDG_RUNTIME_DIR", std::nullopt},
                            {"CUDA_VISIBLE_DEVICES", "0"},
                            {"OCL_ICD_VENDORS", "none.icd"}});
    }

    /// Runs `body`, which may use EXPECT and ASSERT, in a process of its own.
    [[nodiscard]] Process start(const std::function<void()> &body) const {
        return Process::fork(
            [&] {
                body();
                std::fflush(stdout);
                return testing::Test::HasFailure() ? 1 : 0;
            },
            options);
    }

    void in_process(const std::function<void()> &body) const { expect_passes(start(body)); }

    static void expect_passes(const Process &process) {
        const Result result = process.finish();
        EXPECT_EQ(result.status, 0) << result.out << result.err;
    }

    /// The living processes that have this word and this machine's driver in their command lines.
    [[nodiscard]] std::vector<pid_t> helpers(const std::string &word = park::serve_command) const {
        std::vector<pid_t> found;
        for (const fs::directory_entry &entry : fs::directory_iterator("/proc")) {
            const pid_t pid = std::atoi(entry.path().filename().c_str());
            if (pid > 0 &&
                intercept::read_text(entry.path() / "cmdline").find(word + '\0' + driver) !=
                    std::string::npos) {
                found.push_back(pid);
            }
        }
        return found;
    }

    /// Waits until there is exactly one.
    [[nodiscard]] pid_t helper() const {
        std::vector<pid_t> found;
        if (!eventually([&] { return (found = helpers()).size() == 1; })) {
            throw std::runtime_error("there are " + std::to_string(found.size()) + " helpers");
        }
        return found[0];
    }

    /// For one process to wait for another.
    void announce(const std::string &event) const { write_file(dir.file(event), ""); }
    [[nodiscard]] bool awaits(const std::string &event) const {
        return eventually([&] { return fs::exists(dir.file(event)); });
    }

    TempDir dir;
    CardMemory memory;
    Options options;
    std::string driver = dir.file("libcuda.so.1");
    std::string helper_program = program("../lib/hetsched/hetsched-park");
};

/// This process, with 600 MiB on the first card.
class Subject {
  public:
    static constexpr std::uint64_t bytes = 600 * MiB + context_bytes;

    explicit Subject(const ParkMachine &machine)
        : driver(machine.driver), client(machine.helper_program, machine.driver) {
        std::iota(data_.begin(), data_.end(), getpid());
        void *context = nullptr;
        must("cuInit", 0U);
        must("cuDevicePrimaryCtxRetain", &context, 0);
        must("cuCtxSetCurrent", context);
        must("cuMemAlloc_v2", &address_, std::size_t{600 * MiB});
        must("cuMemcpyHtoD_v2", address_, data_.data(), sizeof data_);
    }

    template <typename... Args> void must(const char *function, Args... args) const {
        if (const park::CallResult result = driver.call(function, args...); !result) {
            throw std::runtime_error(driver.describe(result));
        }
    }

    hetsched_obstacle park() { return client.park(bytes, default_timeout); }

    Restored restore() {
        const intercept::Parker::Need need{first_card, bytes};
        return client.restore(std::span(&need, 1));
    }

    /// This blocks if the process is still locked.
    [[nodiscard]] bool has_its_data() const {
        decltype(data_) found{};
        must("cuMemcpyDtoH_v2", found.data(), address_, sizeof found);
        return found == data_;
    }

    void expect_round_trip() {
        ASSERT_EQ(park(), HETSCHED_OBSTACLE_NONE) << client.why();
        EXPECT_EQ(client.free_bytes(first_card), GiB);
        expect_restored();
    }

    /// On a loaded machine, a helper may find its request or its measurement too old.
    void expect_restored() {
        Restored restored = Restored::not_yet;
        EXPECT_TRUE(eventually([&] { return (restored = restore()) != Restored::not_yet; }));
        ASSERT_EQ(restored, Restored::done) << client.why();
        EXPECT_TRUE(has_its_data());
    }

    park::DriverLibrary driver;
    park::HelperClient client;

  private:
    std::array<int, 1024> data_{};
    std::uint64_t address_ = 0;
};

} // namespace hetsched::test
