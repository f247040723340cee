// SPDX-License-Identifier: MIT
#include "support/sample_task.hpp"

#include <cstdlib>

/// PoCL leaks a little whenever it compiles.
extern "C" HETSCHED_EXPORT const char *__lsan_default_suppressions() {
    return "leak:libpocl";
}

namespace hetsched::test {
namespace {

using Cells = std::vector<std::uint32_t>;

// The driver reads these when the first test starts it.
[[maybe_unused]] const int pocl_only = setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
[[maybe_unused]] const int two_devices = setenv("POCL_DEVICES", "pthread pthread", 1);
[[maybe_unused]] const int not_forced = unsetenv("HETSCHED_FORCE_MIGRATION");

constexpr const char *source = R"(
kernel void walk(global uint *cells, uint round) {
    const uint i = get_global_id(0);
    cells[i] = cells[i] * 69069 + i + round;
})";

void advance(Cells &cells, std::uint32_t round) {
    for (std::uint32_t i = 0; i < cells.size(); ++i) {
        cells[i] = cells[i] * 69069 + i + round;
    }
}

Progress end_step(SampleState &state, Controls &controls) {
    std::this_thread::sleep_for(controls.step_time);
    ++controls.steps;
    return {++state.round, controls.rounds};
}

} // namespace

bool SampleState::is_right() const {
    SampleState expected;
    for (; expected.round < round; ++expected.round) {
        advance(expected.cells, expected.round);
    }
    return round > 0 && cells == expected.cells;
}

void add_cpu_code(Task<SampleState> &task, Controls &controls) {
    task.on_cpu(
        [&](const SampleState &state) {
            ++controls.loads;
            return state.cells;
        },
        [&](SampleState &state, Cells &cells) {
            advance(cells, state.round);
            return end_step(state, controls);
        },
        [&](SampleState &state, Cells &cells) {
            ++controls.saves;
            state.cells = cells;
        });
}

void add_opencl_code(Task<SampleState> &task, Controls &controls) {
    task.on_opencl(
        source,
        [&](opencl::Device &device, const SampleState &state) {
            ++controls.loads;
            return device.upload(state.cells);
        },
        [&](opencl::Device &device, SampleState &state, auto &cells) {
            device.launch("walk", cells.size(), cells, state.round);
            return end_step(state, controls);
        },
        [&](opencl::Device &, SampleState &state, auto &cells) {
            ++controls.saves;
            cells.read(state.cells);
        });
}

void add_in_place_code(Task<SampleState> &task, Controls &controls) {
    task.on_cpu([&](SampleState &state) {
        advance(state.cells, state.round);
        return end_step(state, controls);
    });
}

void Job::start(Options options) {
    options.trials(false).on_progress([this](Progress, std::string_view unit) {
        const std::lock_guard lock(mutex_);
        unit_ = unit;
    });
    report_ = std::async(std::launch::async, [this, options] { return task.run(state_, options); });
}

bool Job::reaches(std::string_view unit) {
    return support::eventually([&] {
        const std::lock_guard lock(mutex_);
        return unit_ == unit;
    });
}

bool Job::advances() {
    const std::uint32_t goal = controls.steps + 50;
    return support::eventually([&] { return controls.steps >= goal; });
}

Report Job::finish() {
    controls.rounds = 0;
    Report report = report_.get();
    EXPECT_TRUE(state_.is_right());
    EXPECT_EQ(state_.round, controls.steps);
    return report;
}

void WithHost::add_unit(const std::string &name, const std::string &kind,
                        support::Words more) const {
    more.insert(more.begin(), {"unit", "add", name, "--kind", kind});
    host.must(more);
}

std::vector<std::string> unit_names(const Report &report) {
    std::vector<std::string> names;
    names.reserve(report.units().size());
    for (const auto &unit : report.units()) {
        names.push_back(unit.name);
    }
    return names;
}

} // namespace hetsched::test
