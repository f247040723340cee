// SPDX-License-Identifier: MIT
// Advances many random-number generators, on whichever of the CPU and the OpenCL devices is best.
#include <hetsched/hetsched.hpp>
#include <iostream>
#include <numeric>

struct State {
    std::vector<unsigned> cells = std::vector<unsigned>(1 << 18);
    unsigned round = 0;
    void serialize(auto &archive) { archive(cells, round); }
};

int main() {
    hetsched::Task<State> task("recurrence");
    task.on_cpu([](State &s) {
        for (unsigned i = 0; i < s.cells.size(); ++i) {
            s.cells[i] = s.cells[i] * 69069 + i;
        }
        return hetsched::Progress{++s.round, 1000};
    });
    task.on_opencl(
        "kernel void next(global uint *c) { uint i = get_global_id(0); c[i] = c[i] * 69069 + i; }",
        [](auto &device, const State &s) { return device.upload(s.cells); }, // load
        [](auto &device, State &s, auto &cells) {                            // step
            device.launch("next", cells.size(), cells);
            return hetsched::Progress{++s.round, 1000};
        },
        [](auto &, State &s, auto &cells) { cells.read(s.cells); }); // save

    State state;
    task.run(state);
    std::cout << std::accumulate(state.cells.begin(), state.cells.end(), 0U) << '\n';
}
