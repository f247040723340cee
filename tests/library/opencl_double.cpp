// SPDX-License-Identifier: MIT
// A libOpenCL.so.1 that only lists devices. The first two are the cards of cuda_double.cpp.
#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

namespace {

struct Device {
    std::uint64_t type;
    const char *extensions;
    std::uint32_t bus;
    std::uint32_t available;
};

constexpr std::uint64_t gpu = 4;
constexpr std::uint64_t accelerator = 8;
constexpr int invalid_value = -30;

constexpr std::array devices{
    Device{gpu, "cl_khr_fp64 cl_khr_device_uuid", 0x65, 1},
    Device{gpu, "cl_nv_device_attribute_query", 0x17, 1},
    Device{gpu, "cl_khr_pci_bus_info", 0x03, 1},
    Device{accelerator, "", 0, 0},
    Device{accelerator, "cl_khr_device_uuid", 0, 1}, // with a UUID of zeros
};

struct Reply {
    std::size_t room;
    void *to;
    std::size_t *size;

    int bytes(const void *from, std::size_t count) const {
        if (size != nullptr) {
            *size = count;
        }
        if (to != nullptr && room >= count) {
            std::memcpy(to, from, count);
        }
        return to == nullptr || room >= count ? 0 : invalid_value;
    }
    int text(const char *value) const { return bytes(value, std::strlen(value) + 1); }
    template <typename T> [[nodiscard]] int value(const T &value) const {
        return bytes(&value, sizeof value);
    }
};

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int clGetPlatformIDs(unsigned room, const void **platforms, unsigned *count) {
    if (room > 0) {
        platforms[0] = &devices;
    } else {
        *count = 1;
    }
    return 0;
}

int clGetPlatformInfo(const void *, unsigned, std::size_t room, void *to, std::size_t *size) {
    return Reply{room, to, size}.text("Test Platform\xc2\xae");
}

int clGetDeviceIDs(const void *, std::uint64_t, unsigned room, const Device **list,
                   unsigned *count) {
    for (std::size_t i = 0; i < std::min<std::size_t>(room, devices.size()); ++i) {
        list[i] = &devices[i];
    }
    if (count != nullptr) {
        *count = devices.size();
    }
    return 0;
}

int clGetDeviceInfo(const Device *device, unsigned what, std::size_t room, void *to,
                    std::size_t *size) {
    const Reply reply{room, to, size};
    std::array<unsigned char, 16> uuid{};
    uuid.fill(device->bus);
    switch (what) {
    case 0x1000: // CL_DEVICE_TYPE
        return reply.value(device->type);
    case 0x101F: // CL_DEVICE_GLOBAL_MEM_SIZE
        return reply.value(std::uint64_t{1} << 30);
    case 0x1027: // CL_DEVICE_AVAILABLE
        return reply.value(device->available);
    case 0x1030: // CL_DEVICE_EXTENSIONS
        return reply.text(device->extensions);
    case 0x106A: // CL_DEVICE_UUID_KHR
        return reply.value(uuid);
    case 0x4008: // CL_DEVICE_PCI_BUS_ID_NV
        return reply.value(device->bus);
    case 0x4009: // CL_DEVICE_PCI_SLOT_ID_NV
        return reply.value(0U);
    case 0x410F: // CL_DEVICE_PCI_BUS_INFO_KHR
        return reply.value(std::array{1U, device->bus, 2U, 1U});
    default:
        return invalid_value;
    }
}

// Listing devices calls none of these, but a loader without them counts as too old.
#define UNUSED(name)                                                                               \
    void name() {                                                                                  \
        __builtin_trap();                                                                          \
    }
UNUSED(clBuildProgram)
UNUSED(clCreateBuffer)
UNUSED(clCreateCommandQueue)
UNUSED(clCreateContext)
UNUSED(clCreateKernel)
UNUSED(clCreateProgramWithBinary)
UNUSED(clCreateProgramWithSource)
UNUSED(clEnqueueNDRangeKernel)
UNUSED(clEnqueueReadBuffer)
UNUSED(clEnqueueWriteBuffer)
UNUSED(clFinish)
UNUSED(clGetKernelInfo)
UNUSED(clGetProgramBuildInfo)
UNUSED(clReleaseCommandQueue)
UNUSED(clReleaseKernel)
UNUSED(clReleaseMemObject)
UNUSED(clReleaseProgram)
UNUSED(clRetainCommandQueue)
UNUSED(clSetKernelArg)
}
#pragma GCC visibility pop
