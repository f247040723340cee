// SPDX-License-Identifier: MIT
// A libnvidia-ml.so.1 for the cards of the driver's double. It takes NVML_DOUBLE_START_MS to start,
// and starts only if one of these is set:
//
// - CUDA_DOUBLE_SHARED_MEMORY gives four cards, whose memory and processes are those in the file.
//   Calls block while the process is locked or checkpointed. With the others there is one card.
// - NVML_DOUBLE_PIDS lists who is on the card, each with 64 MiB, except that it will not tell for
//   process 1.
// - NVML_DOUBLE_MIG puts the card in MIG mode, and adds a whole one after it. It has a character
//   for each index: '-' for none, or the digit of a GPU instance of 10 GiB. The UUID of the compute
//   instance at index N repeats the byte 0xbf - N.
// - NVML_DOUBLE_CARD is the file of a simulated card, which is open while NVML is started. It gives
//   the processes, each with 64 MiB, and their use. As from the driver, a process's figure is its
//   mean over the whole periods since the caller's timestamp.
//
// With the last, NVML_DOUBLE_MPS is the pid of a server that has every process for a client, and
// gets their time. NVML_DOUBLE_LACKS may name "samples" and "rates". Listing processes blocks while
// the file NVML_DOUBLE_HANG exists.
#include "cuda/double/card/shared_memory.hpp"
#include "cuda/double/card/uuid.hpp"
#include "cuda/double/nvml_card.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <thread>
#include <vector>

/// What a handle points to.
struct nvmlDevice_st {
    unsigned uuid_byte;
    int gpu_instance = -1; ///< negative for a card
};

namespace {

using namespace cuda_double::card;

using Process = nvmlProcessInfo_v2_t;

using Device = nvmlDevice_st;

std::atomic<int> starts = 0;
std::atomic<const char *> pids = nullptr;
std::atomic<const char *> mig = nullptr;
Device cards[most_cards] = {{0x40}, {0x41}, {0x42}, {0x43}};
Device instances[7];

int index_of(nvmlDevice_t card) {
    return static_cast<int>(card - cards);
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
        std::this_thread::sleep_for(1ms);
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

template <typename Matches> nvmlReturn_t find(nvmlDevice_t *card, Matches matches) {
    if (!is_usable()) {
        return NVML_ERROR_UNINITIALIZED;
    }
    Device *end = cards + (shared() != nullptr ? most_cards : 1);
    *card = std::find_if(cards, end, matches);
    return *card != end ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

bool lacks(const char *what) {
    const char *list = std::getenv("NVML_DOUBLE_LACKS");
    return !simulated || (list != nullptr && std::strstr(list, what) != nullptr);
}

template <typename Entry>
nvmlReturn_t give_list(const std::vector<Entry> &all, unsigned *count, Entry *list) {
    const bool fits = all.size() <= *count;
    *count = all.size();
    if (fits) {
        std::ranges::copy(all, list);
    }
    return fits ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

std::vector<Process> processes_on(nvmlDevice_t card) {
    std::vector<Process> all = mps_server() != 0
                                   ? std::vector{Process{mps_server(), 28 << 20, ~0U, ~0U}}
                                   : simulated_processes(index_of(card));
    std::istringstream words(pids != nullptr ? pids.load() : "");
    for (unsigned pid = 0; words >> pid;) {
        all.push_back({pid, pid == 1 ? ~0ULL : 64 << 20, ~0U, ~0U});
    }
    if (shared() != nullptr && card->gpu_instance < 0) {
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

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): they differ between headers
extern "C" {

nvmlReturn_t nvmlInit_v2() {
    if (const char *delay = std::getenv("NVML_DOUBLE_START_MS"); delay != nullptr && starts == 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(std::atol(delay)));
    }
    pids = std::getenv("NVML_DOUBLE_PIDS");
    mig = std::getenv("NVML_DOUBLE_MIG");
    const char *card = std::getenv("NVML_DOUBLE_CARD");
    if (shared() != nullptr ? !shared()->parameters().has_nvml
                            : pids == nullptr && mig == nullptr && card == nullptr) {
        return NVML_ERROR_DRIVER_NOT_LOADED;
    }
    wait_while_locked();
    if (++starts == 1 && card != nullptr) {
        simulated.emplace(card);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown() {
    if (!is_usable()) {
        return NVML_ERROR_UNINITIALIZED;
    }
    if (--starts == 0 && simulated) {
        simulated.reset();
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *card) {
    return find(card, [&](const Device &known) { return uuid_of(known) == uuid; });
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *address, nvmlDevice_t *card) {
    return find(card, [&](const Device &known) {
        std::ostringstream text;
        text << "00000000:" << std::hex << known.uuid_byte << ":00.0";
        return text.str() == address || text.str().substr(4) == address;
    });
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) {
    *count = card_count();
    return is_usable() ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *card) {
    if (index >= card_count()) {
        return NVML_ERROR_INVALID_ARGUMENT;
    }
    *card = &cards[index];
    return is_usable() ? NVML_SUCCESS : NVML_ERROR_UNINITIALIZED;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t card, nvmlPciInfo_t *info) {
    *info = {};
    info->bus = card->uuid_byte;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t handle, char *uuid, unsigned room) {
    const std::string text = uuid_of(*handle);
    std::snprintf(uuid, room, "%s", text.c_str());
    return text.size() < room ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t handle, nvmlMemory_t *memory) {
    if (!is_usable()) {
        return NVML_ERROR_UNINITIALIZED;
    }
    const bool is_card = handle->gpu_instance < 0;
    memory->total = memory->free = (is_card ? 80ULL : 10ULL) << 30;
    if (shared() != nullptr && is_card) {
        memory->total = shared()->parameters().total;
        memory->free = shared()->free_bytes(index_of(handle));
    }
    memory->used = memory->total - memory->free;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t card, unsigned *current, unsigned *pending) {
    *current = card == cards ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE;
    *pending = NVML_DEVICE_MIG_ENABLE;
    return mig != nullptr ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t card, unsigned *count) {
    *count = mig != nullptr && card == cards ? std::size(instances) : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t, unsigned index,
                                                 nvmlDevice_t *handle) {
    if (index >= std::strlen(mig) || mig.load()[index] == '-') {
        return NVML_ERROR_NOT_FOUND;
    }
    instances[index] = {0xbf - index, mig.load()[index] - '0'};
    *handle = &instances[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t handle, unsigned *id) {
    *id = handle->gpu_instance;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t card, unsigned *count,
                                                     Process *list) {
    if (!is_usable()) {
        return NVML_ERROR_UNINITIALIZED;
    }
    for (const char *file = std::getenv("NVML_DOUBLE_HANG");
         file != nullptr && access(file, F_OK) == 0;) {
        std::this_thread::sleep_for(10ms);
    }
    return give_list(processes_on(card), count, list);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t card, unsigned *count,
                                                        Process *list) {
    return give_list(mps_server() != 0 ? simulated_processes(index_of(card))
                                       : std::vector<Process>{},
                     count, list);
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t card,
                                             nvmlProcessUtilizationSample_t *list, unsigned *count,
                                             unsigned long long last_seen) {
    if (lacks("samples")) {
        return NVML_ERROR_NOT_SUPPORTED;
    }
    // The driver wants room for all that it keeps, however few there are.
    if (*count < samples_kept) {
        *count = samples_kept;
        return NVML_ERROR_INSUFFICIENT_SIZE;
    }
    static const long long to_wall_clock =
        (std::chrono::system_clock::now().time_since_epoch() - real_time()) / 1us;
    auto all = utilizations(index_of(card),
                            1us * std::max(static_cast<long long>(last_seen) - to_wall_clock, 0LL));
    for (auto &one : all) {
        one.timeStamp += to_wall_clock;
    }
    return all.empty() ? NVML_ERROR_NOT_FOUND : give_list(all, count, list);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t card, nvmlUtilization_t *rates) {
    *rates = {};
    for (const auto &one : utilizations(index_of(card), real_time() - sample_period)) {
        rates->gpu += one.smUtil;
    }
    return lacks("rates") ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
