// SPDX-License-Identifier: MIT
// For tests that call the driver themselves. Each starts this program again under `hetsched-ctl
// run`, for that test alone, and its body runs there.
#pragma once

#include "support/host.hpp"
#include "support/memory_job.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <filesystem>

namespace hetsched::test {

using namespace support;

#define EXPECT_OK(call) EXPECT_EQ(call, CUDA_SUCCESS)
#define EXPECT_REFUSED(call) EXPECT_EQ(call, CUDA_ERROR_OUT_OF_MEMORY)

inline constexpr std::uint64_t context_bytes = 20 * MiB;
/// What the limit leaves beyond one context.
inline constexpr std::uint64_t room = 100 * MiB;

struct Setting {
    card::MemoryParameters card{.context = context_bytes};
    std::uint64_t limit = context_bytes + room; ///< zero for none
    std::uint64_t ballast = 0;
    Words wrapper{}; ///< comes between `run` and the program
};

/// `body` starts with the first card's primary context current.
inline void under_shim(const std::function<void()> &body, const Setting &setting = {}) {
    if (getenv("COUNTING_TEST_BODY") != nullptr) {
        CUcontext context = nullptr;
        ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
        ASSERT_EQ(cuDevicePrimaryCtxRetain(&context, 0), CUDA_SUCCESS);
        ASSERT_EQ(cuCtxSetCurrent(context), CUDA_SUCCESS);
        body();
        return;
    }
    const Host host;
    const CardMemory memory(setting.card);
    memory.set_ballast(setting.ballast);
    const CardPrograms programs(host, 2, memory.environment());
    const auto *test = testing::UnitTest::GetInstance()->current_test_info();
    Words command = programs.under_run(
        setting.limit != 0 ? Words{"--memory", std::to_string(setting.limit / MiB) + 'M'}
                           : Words{});
    command.insert(command.end(), setting.wrapper.begin(), setting.wrapper.end());
    command.push_back(std::filesystem::read_symlink("/proc/self/exe"));
    command.push_back(std::string("--gtest_filter=") + test->test_suite_name() + '.' +
                      test->name());
    const Result result =
        run(command, programs.options({}, {{"COUNTING_TEST_BODY", "1"}}), std::chrono::minutes(5));
    EXPECT_EQ(result.status, 0) << result.out << result.err;
    EXPECT_NE(result.out.find("PASSED  ] 1 test"), std::string::npos) << result.out;
}

/// By its exported name, which the header may lack or give to a later version.
template <typename... Args> CUresult call_exported(const char *name, Args... args) {
    return reinterpret_cast<CUresult (*)(Args...)>(dlsym(RTLD_DEFAULT, name))(args...);
}

/// The host's entry for the one process on that card; empty if it has none.
inline nlohmann::json listed(int card) {
    const auto status =
        nlohmann::json::parse(run({program("hetsched-ctl"), "status", "--json"}).out);
    for (const auto &unit : status.at("units")) {
        for (const char *list : {"tasks", "idle_with_memory"}) {
            if (unit.at("name") == "gpu" + std::to_string(card) && !unit.at(list).empty()) {
                return unit.at(list).front();
            }
        }
    }
    return nlohmann::json::object();
}

inline testing::AssertionResult has_in_all(std::uint64_t bytes, int card = 0) {
    std::uint64_t last = 0;
    if (eventually([&] { return (last = listed(card).value("memory_bytes", 0UL)) == bytes; })) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the host lists " << last << " bytes, not " << bytes;
}

/// Beyond one context. NVML's figure would make up for a missing count in the host's list, but only
/// later; so what the limit leaves is checked first, which is at once.
inline testing::AssertionResult counts(std::uint64_t bytes) {
    std::size_t free = 0;
    std::size_t total = 0;
    if (cuMemGetInfo(&free, &total) != CUDA_SUCCESS || free != total - context_bytes - bytes) {
        return testing::AssertionFailure() << free << " of " << total << " bytes are free";
    }
    return has_in_all(context_bytes + bytes);
}

/// "none" once parking has been tried and nothing stands in its way.
inline testing::AssertionResult has_obstacle(const std::string &name) {
    nlohmann::json last;
    if (eventually([&] {
            last = listed(0).value("park_obstacle", nlohmann::json("unlisted"));
            return last.is_null() ? name == "none" : last == name;
        })) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "the obstacle is " << last;
}

} // namespace hetsched::test
