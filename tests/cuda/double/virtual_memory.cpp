// SPDX-License-Identifier: MIT
// cuMemCreate and its mappings. They are only accounted for: nothing may touch the addresses.
#include "cuda/double/allocators.hpp"

#include <algorithm>
#include <span>
#include <utility>

using namespace cuda_double;

namespace {

struct Physical {
    int card; ///< negative for host memory, and for another process's
    std::size_t size;
    int references = 1;
    int mappings = 0;
    bool shared = false;
};

struct VirtualMemory {
    std::vector<Physical> physical; ///< by handle, less one
    CUdeviceptr next_address = 0xb000'0000'0000;
    std::map<CUdeviceptr, CUmemGenericAllocationHandle> mappings;
    std::map<CUarray, CUmemGenericAllocationHandle> arrays;
};

VirtualMemory &virtual_memory() {
    static auto *const state = new VirtualMemory;
    return *state;
}

Physical &referenced(CUmemGenericAllocationHandle handle) {
    auto &all = virtual_memory().physical;
    if (handle - 1 >= all.size() || all[handle - 1].references == 0) {
        violation("a handle from cuMemCreate was used after it was released");
    }
    return all[handle - 1];
}

void free_if_unused(const Physical &memory) {
    if (memory.references == 0 && memory.mappings == 0) {
        driver().shared_handles -= memory.shared ? 1 : 0;
        if (memory.card >= 0) {
            give_back_memory(memory.card, memory.size);
        }
    }
}

void drop_mapping(CUmemGenericAllocationHandle handle) {
    Physical &memory = virtual_memory().physical.at(handle - 1);
    --memory.mappings;
    free_if_unused(memory);
}

} // namespace

CUresult cuMemGetAllocationGranularity(std::size_t *granularity, const CUmemAllocationProp *,
                                       CUmemAllocationGranularity_flags) {
    return api(__func__, [&](Call &) { *granularity = granule; });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, std::size_t size,
                     const CUmemAllocationProp *prop, unsigned long long) {
    return api(__func__, [&](Call &) {
        require(size != 0 && size % granule == 0);
        const int card =
            prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? card_at(prop->location.id) : -1;
        if (card >= 0) {
            take_memory(card, size);
        }
        virtual_memory().physical.push_back({card, size});
        *handle = virtual_memory().physical.size();
    });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return api(__func__, [&](Call &) {
        Physical &memory = referenced(handle);
        --memory.references;
        free_if_unused(memory);
    });
}

CUresult cuMemAddressReserve(CUdeviceptr *ptr, std::size_t size, std::size_t, CUdeviceptr,
                             unsigned long long) {
    return api(__func__, [&](Call &) {
        *ptr = virtual_memory().next_address;
        virtual_memory().next_address += whole_granules(size);
    });
}

CUresult cuMemMap(CUdeviceptr ptr, std::size_t size, std::size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long) {
    return api(__func__, [&](Call &) {
        require(offset == 0 && size == referenced(handle).size);
        require(virtual_memory().mappings.emplace(ptr, handle).second);
        ++referenced(handle).mappings;
    });
}

/// The range must consist of whole mappings.
CUresult cuMemUnmap(CUdeviceptr ptr, std::size_t size) {
    return api(__func__, [&](Call &) {
        VirtualMemory &state = virtual_memory();
        std::vector<CUdeviceptr> starts;
        CUdeviceptr end = ptr;
        for (; end < ptr + size; end += state.physical[state.mappings[end] - 1].size) {
            require(state.mappings.contains(end));
            starts.push_back(end);
        }
        require(end == ptr + size);
        for (const CUdeviceptr start : starts) {
            drop_mapping(state.mappings.extract(start).mapped());
        }
    });
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *addr) {
    return api(__func__, [&](Call &) {
        VirtualMemory &state = virtual_memory();
        const auto found = std::ranges::find_if(state.mappings, [&](const auto &mapping) {
            return reinterpret_cast<CUdeviceptr>(addr) - mapping.first <
                   state.physical[mapping.second - 1].size;
        });
        require(found != state.mappings.end());
        *handle = found->second;
        ++state.physical[*handle - 1].references;
    });
}

/// Each array is mapped whole, as one with deferred mapping is.
CUresult cuMemMapArrayAsync(CUarrayMapInfo *mapInfoList, unsigned count, CUstream) {
    return api(__func__, [&](Call &) {
        for (const CUarrayMapInfo &info : std::span(mapInfoList, count)) {
            if (const auto old = virtual_memory().arrays.extract(info.resource.array)) {
                drop_mapping(old.mapped());
            }
            if (info.memOperationType == CU_MEM_OPERATION_TYPE_MAP) {
                ++referenced(info.memHandle.memHandle).mappings;
                virtual_memory().arrays[info.resource.array] = info.memHandle.memHandle;
            }
        }
    });
}

/// In place of a descriptor, the shareable handle is the number of granules.
CUresult cuMemExportToShareableHandle(void *shareableHandle, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType, unsigned long long) {
    return api(__func__, [&](Call &) {
        driver().shared_handles += std::exchange(referenced(handle).shared, true) ? 0 : 1;
        *static_cast<int *>(shareableHandle) = static_cast<int>(referenced(handle).size / granule);
    });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *osHandle,
                                        CUmemAllocationHandleType) {
    return api(__func__, [&](Call &) {
        virtual_memory().physical.push_back(
            {.card = -1,
             .size = reinterpret_cast<std::uintptr_t>(osHandle) * granule,
             .shared = true});
        ++driver().shared_handles;
        *handle = virtual_memory().physical.size();
    });
}
