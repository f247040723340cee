// SPDX-License-Identifier: MIT
// A libcuda.so.1 that only lists one card of 16 GiB, on bus 0x40. The file "cuda" in the folder
// START_UP_DOUBLE says what cuInit() does: "crash", "hang" for as long as the file says so, or the
// code to return, which is then final for the process. With CUDA_DOUBLE_UUID, the card's UUID
// repeats that byte, and not 0x40.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>

namespace {

int start() {
    for (;; usleep(10000)) {
        std::string word = "0";
        std::ifstream(std::getenv("START_UP_DOUBLE") + std::string("/cuda")) >> word;
        if (word == "crash") {
            raise(SIGKILL);
        }
        if (word != "hang") {
            return std::stoi(word);
        }
    }
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned /*flags*/) {
    static const int status = start();
    return status;
}

int cuGetErrorName(int code, const char **name) {
    *name = code == 46 ? "CUDA_ERROR_DEVICE_UNAVAILABLE" : nullptr;
    return *name != nullptr ? 0 : 1;
}

int cuDeviceGetCount(int *count) {
    *count = 1;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int /*device*/) {
    const char *byte = std::getenv("CUDA_DOUBLE_UUID");
    std::memset(uuid, byte != nullptr ? std::stoi(byte, nullptr, 16) : 0x40, 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int /*device*/) {
    constexpr int pci_bus = 33;
    *value = attribute == pci_bus ? 0x40 : 0;
    return 0;
}

int cuDeviceTotalMem_v2(std::size_t *bytes, int /*device*/) {
    *bytes = std::size_t{16} << 30;
    return 0;
}
}
#pragma GCC visibility pop
