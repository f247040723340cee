// SPDX-License-Identifier: MIT
// The part of the driver's ABI that concerns memory.
#pragma once

#include "intercept/cuda/driver.hpp"

#include <cstddef>

namespace hetsched::intercept::cuda {

inline constexpr Result out_of_memory = 2;

using Address = unsigned long long;        ///< CUdeviceptr
using PhysicalHandle = unsigned long long; ///< CUmemGenericAllocationHandle
using Pool = struct OpaquePool *;

/// CUmemLocation.
struct Location {
    static constexpr int on_device = 1;

    int type;
    int id;
};

/// CU_MEM_ALLOCATION_TYPE_MANAGED.
inline constexpr int managed_type = 2;

/// How CUmemAllocationProp begins.
struct MemoryProperties {
    int type;
    int handle_types;
    Location location;
};

/// CUmemPoolProps.
struct PoolProperties {
    MemoryProperties memory;
    void *security;
    std::size_t max_size;
    unsigned char rest[56];
};

/// CUDA_MEM_ALLOC_NODE_PARAMS.
struct AllocationNode {
    PoolProperties pool;
    const void *access;
    std::size_t access_count;
    std::size_t bytes;
    Address address;
};

/// CUDA_ARRAY_DESCRIPTOR. Sizes have 32 bits in the first version of each function.
template <typename Size> struct ArrayShape {
    Size width, height;
    int format;
    unsigned channels;
};

/// CUDA_ARRAY3D_DESCRIPTOR.
template <typename Size> struct Array3DShape {
    Size width, height, depth;
    int format;
    unsigned channels;
    unsigned flags;
};

/// CUarrayMapInfo.
struct ArrayMapping {
    int resource_type;
    void *array;
    int region_type;
    union {
        unsigned level[8];
        struct {
            unsigned layer;
            unsigned long long offset, size;
        } tail;
    } region;
    int operation;
    int handle_type;
    PhysicalHandle handle;
    unsigned long long offset;
    unsigned rest[4];
};

/// CUipcMemHandle and CUipcEventHandle, which are passed by value.
struct IpcHandle {
    char bytes[64];
};

/// How CUDA_GRAPH_INSTANTIATE_PARAMS begins.
struct InstantiateParameters {
    std::uint64_t flags;
};

} // namespace hetsched::intercept::cuda
