// SPDX-License-Identifier: MIT
// An OpenCL program that knows nothing of hetsched.
//
//   opencl-burst MILLISECONDS
//
// It keeps the device busy for so long, or with zero makes one launch. It then prints when that
// began and ended, in nanoseconds.
#include "support/plain_opencl.hpp"

#include <chrono>

int main(int argc, char **argv) {
    using namespace plain;
    using Clock = std::chrono::steady_clock;
    must(argc == 2 ? CL_SUCCESS : CL_INVALID_VALUE);
    const std::chrono::milliseconds length(std::atol(argv[1]));

    const Context context;
    Queue queue(context, 0, 0, 64);
    queue.rounds = length.count() != 0 ? 50'000 : 1;
    Events events;
    const Clock::time_point began = Clock::now();
    do {
        events.push_back(queue.launch_with_event(1));
        if (constexpr std::size_t depth = 8; events.size() >= depth) {
            must(clWaitForEvents(1, &events[events.size() - depth]));
        }
    } while (Clock::now() < began + length);
    queue.finish();
    std::printf("%ld %ld\n", began.time_since_epoch().count(),
                Clock::now().time_since_epoch().count());
}
