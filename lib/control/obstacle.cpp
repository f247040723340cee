// SPDX-License-Identifier: MIT
#include "control/obstacle.hpp"

#include <linux/hetsched.h>

namespace hetsched::ctl {

ObstacleText obstacle_text(std::uint32_t obstacle) {
    constexpr const char *end_it = "only ending it frees its memory";
    switch (obstacle) {
    case HETSCHED_OBSTACLE_DRIVER:
        return {"driver", "its driver has no way to",
                "parking takes a CUDA program and NVIDIA's driver 570 or later, which "
                "`hetsched-ctl doctor` checks"};
    case HETSCHED_OBSTACLE_UNPROVEN:
        return {"unproven", "parking has not been tried on this driver yet",
                "try again in a few seconds, or run `hetsched-ctl doctor`"};
    case HETSCHED_OBSTACLE_PROBE_FAILED:
        return {"probe_failed", "a test process did not survive parking on this driver",
                "upgrade the driver, and run `hetsched-ctl doctor`"};
    case HETSCHED_OBSTACLE_MANAGED:
        return {"managed", "it has managed memory", end_it};
    case HETSCHED_OBSTACLE_SHARED:
        return {"shared", "it shares device memory with another process", end_it};
    case HETSCHED_OBSTACLE_NCCL:
        return {"nccl", "it uses NCCL", end_it};
    case HETSCHED_OBSTACLE_MIG:
        return {"mig", "it is on a MIG instance", end_it};
    case HETSCHED_OBSTACLE_CAPTURE:
        return {"capture", "it is capturing a graph", "try again when the capture has ended"};
    case HETSCHED_OBSTACLE_HOST_MEMORY:
        return {"host_memory", "there is too little host memory",
                "free some, or raise memory.max of its cgroup"};
    case HETSCHED_OBSTACLE_BUSY:
        return {"busy", "its work on the device did not end in time", "try again when it is idle"};
    case HETSCHED_OBSTACLE_HELPER:
        return {"helper", "the helper hetsched-park could not run",
                "see the process's standard error, and run `hetsched-ctl doctor`"};
    case HETSCHED_OBSTACLE_PROFILER:
        return {"profiler", "it has been profiled, or is being debugged",
                "detach the debugger, or run it without the profiler"};
    default:
        return {"unknown", "the reason is newer than this program", "upgrade hetsched-ctl"};
    }
}

} // namespace hetsched::ctl
