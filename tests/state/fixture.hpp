// SPDX-License-Identifier: MIT
// A task that names no problem, and the place for its state file.
#pragma once

#include "support/sample_task.hpp"

namespace hetsched::test {

struct WithStateFile : WithHost {
    WithStateFile() {
        add_unit("cpu", "cpu", {"--slots", "4"});
        add_cpu_code(task, controls);
        controls.rounds = 100;
    }

    [[nodiscard]] Options until(std::uint64_t round) const {
        return Options().state_file(path).stop_when([=](Progress at) { return at.done >= round; });
    }

    /// Runs from the usual start, and returns the round that it resumed from.
    std::uint64_t run_until(std::uint64_t round) {
        SampleState state;
        std::uint64_t resumed_at = 0;
        task.run(state, until(round).on_resume([&](Progress at) { resumed_at = at.done; }));
        EXPECT_TRUE(state.is_right());
        return resumed_at;
    }

    support::TempDir folder;
    std::string path = folder.file("walk.state");
    Controls controls;
    Task<SampleState> task{"walk"};
};

} // namespace hetsched::test
