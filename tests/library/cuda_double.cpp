// SPDX-License-Identifier: MIT
// A libcuda.so.1 with two cards: 8 GiB on bus 0x65 and 16 GiB on bus 0x17, each with a UUID that
// repeats its bus number. With CUDA_DOUBLE_FAILS set, it finds no device.
#include <cstddef>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int no_device = 100;
constexpr int not_initialized = 3;
constexpr int invalid_value = 1;
constexpr int buses[] = {0x65, 0x17};
bool started = false;

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned) {
    started = std::getenv("CUDA_DOUBLE_FAILS") == nullptr;
    return started ? 0 : no_device;
}

int cuDeviceGetCount(int *count) {
    *count = 2;
    return started ? 0 : not_initialized;
}

int cuDeviceGet(int *device, int index) {
    *device = buses[index]; // a handle need not be the index
    return 0;
}

int cuDeviceGetUuid(void *uuid, int device) {
    std::memset(uuid, device, 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == 33 ? device : 0;
    return attribute == 33 || attribute == 34 || attribute == 50 ? 0 : invalid_value;
}

int cuDeviceTotalMem_v2(std::size_t *bytes, int device) {
    *bytes = std::size_t{device == buses[0] ? 8U : 16U} << 30;
    return 0;
}
}
#pragma GCC visibility pop
