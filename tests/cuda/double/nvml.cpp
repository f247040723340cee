// SPDX-License-Identifier: MIT
// A libnvidia-ml.so.1 for the first card of the driver's double. NVML_DOUBLE_PIDS lists who is on
// it, each with 64 MiB, except that it will not tell for process 1. Without that, it does not
// start.
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <sstream>
#include <vector>

namespace {

enum Status { success = 0, uninitialized = 1, not_found = 6, insufficient_size = 7, no_driver = 9 };

struct Process {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

const char *pids = nullptr;

int find(const char *given, const char *known, void **card) {
    *card = &pids;
    return pids == nullptr ? uninitialized : std::strcmp(given, known) == 0 ? success : not_found;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() {
    pids = std::getenv("NVML_DOUBLE_PIDS");
    return pids != nullptr ? success : no_driver;
}

int nvmlShutdown() {
    pids = nullptr;
    return success;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **card) {
    return find(uuid, "GPU-40404040-4040-4040-4040-404040404040", card);
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **card) {
    return find(address, "0000:40:00.0", card);
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *, unsigned *count, void *list) {
    std::istringstream words(pids);
    const std::vector<unsigned> all(std::istream_iterator<unsigned>(words), {});
    const bool fits = all.size() <= *count;
    *count = all.size();
    for (std::size_t i = 0; fits && i < all.size(); ++i) {
        static_cast<Process *>(list)[i] = {all[i], all[i] == 1 ? ~0ULL : 64 << 20, ~0U, ~0U};
    }
    return fits ? success : insufficient_size;
}
}
#pragma GCC visibility pop
