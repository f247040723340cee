// SPDX-License-Identifier: MIT
// A libnvidia-ml.so.1 for the cards of the driver's double. It starts only if one of these is set:
//
// - CUDA_DOUBLE_SHARED_MEMORY gives four cards, whose memory and processes are those in the file.
//   Calls block while the process is locked or checkpointed. With the others there is one card.
// - NVML_DOUBLE_PIDS lists who is on the card, each with 64 MiB, except that it will not tell for
//   process 1.
// - NVML_DOUBLE_MIG puts the card in MIG mode, and adds a whole one after it. It has a character
//   for each index: '-' for none, or the digit of a GPU instance of 10 GiB. The UUID of the compute
//   instance at index N repeats the byte 0xbf - N.
#include "cuda/double/card/shared_memory.hpp"
#include "cuda/double/card/uuid.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <thread>
#include <vector>

namespace {

using namespace cuda_double::card;

enum Status {
    success = 0,
    uninitialized = 1,
    invalid_argument = 2,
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

std::atomic<int> starts = 0;
std::atomic<const char *> pids = nullptr;
std::atomic<const char *> mig = nullptr;
Device cards[most_cards] = {{0x40}, {0x41}, {0x42}, {0x43}};
Device instances[7];

const Device &device(void *handle) {
    return *static_cast<Device *>(handle);
}

int index_of(void *card) {
    return static_cast<int>(&device(card) - cards);
}

/// Null if there is no file. It is never closed, and this library is never unloaded.
const SharedMemory *shared() {
    static const char *const path = std::getenv("CUDA_DOUBLE_SHARED_MEMORY");
    static const auto *const memory = path != nullptr ? new SharedMemory(path) : nullptr;
    return memory;
}

void wait_while_locked(const char *function = __builtin_FUNCTION()) {
    ProcessRecord *self = shared() != nullptr ? shared()->find(getpid()) : nullptr;
    const auto is_locked = [&] {
        const ProcessState state = self != nullptr ? self->state.load() : ProcessState::running;
        return state == ProcessState::locked || state == ProcessState::checkpointed;
    };
    if (is_locked()) {
        self->note_blocked(function);
    }
    while (is_locked()) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
}

bool is_usable(const char *function = __builtin_FUNCTION()) {
    wait_while_locked(function);
    return starts > 0;
}

unsigned card_count() {
    return mig != nullptr ? 2 : shared() != nullptr ? most_cards : 1;
}

std::string uuid_of(const Device &of) {
    const auto bytes = cuda_double::card::uuid_bytes(of.uuid_byte);
    std::ostringstream text;
    text << (of.gpu_instance < 0 ? "GPU-" : "MIG-") << std::hex;
    for (int i = 0; i < 16; ++i) {
        text << (i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "") << (bytes.at(i) & 0xff);
    }
    return text.str();
}

template <typename Matches> int find(void **card, Matches matches) {
    if (!is_usable()) {
        return uninitialized;
    }
    Device *end = cards + (shared() != nullptr ? most_cards : 1);
    *card = std::find_if(cards, end, matches);
    return *card != end ? success : not_found;
}

std::vector<Process> processes_on(void *card) {
    std::vector<Process> all;
    std::istringstream words(pids != nullptr ? pids.load() : "");
    for (unsigned pid = 0; words >> pid;) {
        all.push_back({pid, pid == 1 ? ~0ULL : 64 << 20, ~0U, ~0U});
    }
    if (shared() != nullptr && device(card).gpu_instance < 0) {
        for (ProcessRecord &record : shared()->records()) {
            const std::uint64_t bytes = record.bytes.at(index_of(card));
            const bool has_context = record.contexts.at(index_of(card)) != 0 &&
                                     record.state != ProcessState::checkpointed;
            if ((bytes != 0 || has_context) && shared()->is_alive(record)) {
                all.push_back({static_cast<unsigned>(record.pid), bytes, ~0U, ~0U});
            }
        }
    }
    return all;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int nvmlInit_v2() {
    pids = std::getenv("NVML_DOUBLE_PIDS");
    mig = std::getenv("NVML_DOUBLE_MIG");
    if (shared() != nullptr ? !shared()->parameters().has_nvml
                            : pids == nullptr && mig == nullptr) {
        return no_driver;
    }
    wait_while_locked();
    ++starts;
    return success;
}

int nvmlShutdown() {
    if (!is_usable()) {
        return uninitialized;
    }
    --starts;
    return success;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, void **card) {
    return find(card, [&](const Device &known) { return uuid_of(known) == uuid; });
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **card) {
    return find(card, [&](const Device &known) {
        std::ostringstream text;
        text << "00000000:" << std::hex << known.uuid_byte << ":00.0";
        return text.str() == address || text.str().substr(4) == address;
    });
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = card_count();
    return is_usable() ? success : uninitialized;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **card) {
    if (index >= card_count()) {
        return invalid_argument;
    }
    *card = &cards[index];
    return is_usable() ? success : uninitialized;
}

int nvmlDeviceGetPciInfo_v3(void *card, void *info) {
    constexpr std::size_t size = 68;
    constexpr std::size_t bus_offset = 20;
    std::memset(info, 0, size);
    std::memcpy(static_cast<char *>(info) + bus_offset, &device(card).uuid_byte, sizeof(unsigned));
    return success;
}

int nvmlDeviceGetUUID(void *handle, char *uuid, unsigned room) {
    const std::string text = uuid_of(device(handle));
    std::snprintf(uuid, room, "%s", text.c_str());
    return text.size() < room ? success : insufficient_size;
}

int nvmlDeviceGetMemoryInfo(void *handle, unsigned long long *total_free_used) {
    if (!is_usable()) {
        return uninitialized;
    }
    const bool is_card = device(handle).gpu_instance < 0;
    std::fill_n(total_free_used, 2, (is_card ? 80ULL : 10ULL) << 30);
    if (shared() != nullptr && is_card) {
        total_free_used[0] = shared()->parameters().total;
        total_free_used[1] = shared()->free_bytes(index_of(handle));
    }
    total_free_used[2] = total_free_used[0] - total_free_used[1];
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
    if (index >= std::strlen(mig) || mig.load()[index] == '-') {
        return not_found;
    }
    instances[index] = {0xbf - index, mig.load()[index] - '0'};
    *handle = &instances[index];
    return success;
}

int nvmlDeviceGetGpuInstanceId(void *handle, unsigned *id) {
    *id = device(handle).gpu_instance;
    return success;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void *card, unsigned *count, void *list) {
    if (!is_usable()) {
        return uninitialized;
    }
    const std::vector<Process> all = processes_on(card);
    const bool fits = all.size() <= *count;
    *count = all.size();
    if (fits) {
        std::ranges::copy(all, static_cast<Process *>(list));
    }
    return fits ? success : insufficient_size;
}
}
#pragma GCC visibility pop
