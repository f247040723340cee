// SPDX-License-Identifier: MIT
// A host with cards whose memory the test's jobs share.
#pragma once

#include "support/memory_job.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

namespace hetsched::test {

using namespace support;
using namespace std::chrono_literals;
using card::ProcessState;
using card::Step;
using testing::HasSubstr;
using Values = std::vector<std::uint64_t>;

inline constexpr uid_t first_user = 61000;
inline constexpr std::uint64_t context_bytes = 16 * MiB;

/// It parks and restores thirty times faster than a real one, to keep the tests short.
inline constexpr card::MemoryParameters usual_card{
    .total = GiB, .context = context_bytes, .out_rate = 90e9, .in_rate = 210e9};

inline const Environment old_driver{{"CUDA_DOUBLE_VERSION", "12040"}};

inline std::string alloc(int id, std::uint64_t bytes, int tries = 2) {
    return MemoryJob::alloc(id, bytes, tries);
}

struct Machine {
    explicit Machine(const card::MemoryParameters &parameters = usual_card, int cards = 1)
        : memory(parameters), programs(host, cards, memory.environment()) {}

    Host host;
    CardMemory memory;
    CardPrograms programs;
};

} // namespace hetsched::test
