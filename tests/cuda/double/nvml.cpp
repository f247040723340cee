// SPDX-License-Identifier: MIT
// A libnvidia-ml.so.1 for the first card of the driver's double. It starts only if one of these is
// set:
//
// - NVML_DOUBLE_PIDS lists who is on the card, each with 64 MiB, except that it will not tell for
//   process 1.
// - NVML_DOUBLE_MIG puts the card in MIG mode, and adds a whole one after it. It has a character
//   for each index: '-' for none, or the digit of a GPU instance of 10 GiB. The UUID of the compute
//   instance at index N repeats the byte 0xbf - N.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <sstream>
#include <vector>

namespace {

enum Status {
    success = 0,
    uninitialized = 1,
    not_supported = 3,
    not_found = 6,
    insufficient_size = 7,
    no_driver = 9
};

struct Process {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

/// What a handle points to.
struct Device {
    unsigned uuid_byte;
    int gpu_instance = -1; ///< negative for a card
};

const char *pids = nullptr;
const char *mig = nullptr;
Device cards[] = {{0x40}, {0x41}};
Device instances[7];

const Device &device(void *handle) {
    return *static_cast<Device *>(handle);
}

int find(const char *given, const char *known, void **card) {
    *card = cards;
    return pids == nullptr ? uninitialized : std::strcmp(given, known) == 0 ? success : not_found;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() {
    pids = std::getenv("NVML_DOUBLE_PIDS");
    mig = std::getenv("NVML_DOUBLE_MIG");
    pids = pids == nullptr && mig != nullptr ? "" : pids;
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

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = mig != nullptr ? 2 : 1;
    return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **card) {
    *card = &cards[index];
    return success;
}

int nvmlDeviceGetPciInfo_v3(void *card, void *info) {
    constexpr std::size_t size = 68;
    constexpr std::size_t bus_offset = 20;
    std::memset(info, 0, size);
    std::memcpy(static_cast<char *>(info) + bus_offset, &device(card).uuid_byte, sizeof(unsigned));
    return success;
}

int nvmlDeviceGetUUID(void *handle, char *uuid, unsigned room) {
    std::ostringstream text;
    text << (device(handle).gpu_instance < 0 ? "GPU-" : "MIG-") << std::hex;
    for (int i = 0; i < 16; ++i) {
        text << (i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "") << device(handle).uuid_byte;
    }
    std::snprintf(uuid, room, "%s", text.str().c_str());
    return text.str().size() < room ? success : insufficient_size;
}

int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long *total_free_used) {
    std::fill_n(total_free_used, 2, (device(handle).gpu_instance < 0 ? 80ULL : 10ULL) << 30);
    total_free_used[2] = 0;
    return success;
}

int nvmlDeviceGetMigMode(void *card, unsigned *current, unsigned *pending) {
    *current = card == cards ? 1 : 0;
    *pending = 1;
    return mig != nullptr ? success : not_supported;
}

int nvmlDeviceGetMaxMigDeviceCount(void *card, unsigned *count) {
    *count = mig != nullptr && card == cards ? std::size(instances) : 0;
    return success;
}

int nvmlDeviceGetMigDeviceHandleByIndex(void *, unsigned index, void **handle) {
    if (index >= std::strlen(mig) || mig[index] == '-') {
        return not_found;
    }
    instances[index] = {0xbf - index, mig[index] - '0'};
    *handle = &instances[index];
    return success;
}

int nvmlDeviceGetGpuInstanceId(void *handle, unsigned *id) {
    *id = device(handle).gpu_instance;
    return success;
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
