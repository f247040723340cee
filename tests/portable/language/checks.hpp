// SPDX-License-Identifier: MIT
// Runs the kernels that include check.h.
#pragma once

#include "portable/fixture.hpp"

namespace hetsched::test {

/// The kernel takes `out`, and a 0 that the compilers do not know. It has two groups of 8.
inline void expect_checks_pass(const portable::Kernel &kernel, const Options &options,
                               bool prefer_threads = false) {
    std::vector<int> out(3);
    portable::Job job;
    job.launch(kernel, portable::Range(16).in_groups(8), out, 0);
    job.prefer_user_threads(prefer_threads).run(options);
    EXPECT_GE(out[0], 16) << kernel.name;
    EXPECT_EQ(out[1], 0) << kernel.program->file << ':' << out[2] << " failed";
}

} // namespace hetsched::test
