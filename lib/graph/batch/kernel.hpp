// SPDX-License-Identifier: MIT
// The batch planners' device code: one text, with a prelude for each language.
#pragma once

#include <cstdint>
#include <string>

namespace hetsched::plan::batch::kernel {

inline constexpr unsigned group_threads = 256;
inline constexpr unsigned group_tasks = 128;
inline constexpr unsigned list_length = 4;
inline constexpr std::uint32_t none = UINT32_MAX;

/// A work-group's best task. The kernel's struct of this name has the same layout.
struct Candidate {
    double key;
    double finish;
    std::uint32_t task;
    std::uint32_t machine;
};

std::string opencl_source();
std::string cuda_source();

} // namespace hetsched::plan::batch::kernel
