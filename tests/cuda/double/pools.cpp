// SPDX-License-Identifier: MIT
// The stream-ordered allocator. Allocations and frees take effect at once. A pool can reuse all
// that has been freed, unless its reuse through internal dependencies is off, when it can reuse
// nothing until the next synchronization.
#include "cuda/double/allocators.hpp"

#include <algorithm>
#include <utility>

using namespace cuda_double;

struct CUmemPoolHandle_st {
    int card = -1; ///< negative for host memory
    std::size_t max_size = 0;
    bool alive = true;
    bool shared = false;
    bool reuses_at_once = true;
    std::uint64_t threshold = 0;
    std::uint64_t reserved = 0;
    std::uint64_t used = 0;
    std::uint64_t pending = 0; ///< freed, but not to be reused yet
    CUctx_st owner{};          ///< of its allocations, which outlive the program's contexts

    void resize(std::uint64_t bytes) {
        if (card >= 0) {
            bytes > reserved ? take_memory(card, bytes - reserved)
                             : give_back_memory(card, reserved - bytes);
        }
        reserved = bytes;
    }

    void trim(std::uint64_t keep) {
        resize(
            std::min(reserved, whole_granules(std::max(std::min(keep, reserved), used + pending))));
    }
};

namespace {

struct Pools {
    std::deque<CUmemPoolHandle_st> all;
    std::map<int, CUmemoryPool> defaults, current; ///< by card
    std::map<CUdeviceptr, CUmemoryPool> allocations;
};

Pools &pools() {
    static auto *const state = new Pools;
    return *state;
}

CUmemoryPool usable(CUmemoryPool pool) {
    if (pool == nullptr || !pool->alive) {
        violation("a pool was used after it was destroyed");
    }
    return pool;
}

CUmemoryPool default_pool(int card) {
    CUmemoryPool &pool = pools().defaults[card];
    return pool != nullptr ? pool : pool = &pools().all.emplace_back(CUmemPoolHandle_st{card});
}

CUmemoryPool current_pool(int card) {
    CUmemoryPool pool = pools().current[card];
    return pool != nullptr && pool->alive ? pool : default_pool(card);
}

CUdeviceptr allocate_in_pool(CUmemoryPool pool, std::size_t size, CUstream stream) {
    require(size != 0);
    if (stream->capture != nullptr) {
        return add_allocation_node(stream->capture, ordinal_of(pool->card), size);
    }
    const std::uint64_t needed =
        whole_granules(pool->used + pool->pending + std::min<std::size_t>(size, 1ULL << 60));
    require(pool->max_size == 0 || needed <= pool->max_size, CUDA_ERROR_OUT_OF_MEMORY);
    pool->resize(std::max(pool->reserved, needed));
    const CUdeviceptr address = allocate(&pool->owner, size, Backing::borrowed);
    pool->used += size;
    pools().allocations[address] = pool;
    return address;
}

} // namespace

void cuda_double::shrink_pools() {
    end_graph_launches();
    for (auto &pool : pools().all) {
        pool.pending = 0;
        pool.trim(pool.threshold);
    }
}

bool cuda_double::free_in_pool(CUdeviceptr address) {
    const auto found = pools().allocations.extract(address);
    if (!found) {
        return false;
    }
    CUmemoryPool pool = found.mapped();
    const std::size_t size = driver().allocations.at(address).size;
    release(address);
    pool->used -= size;
    pool->pending += pool->reuses_at_once ? 0 : size;
    if (!pool->alive && pool->used == 0) {
        pool->resize(0);
    }
    return true;
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, std::size_t bytesize, CUstream hStream) {
    return api(__func__, [&](Call &call) {
        CUstream stream = call.stream(hStream);
        *dptr = allocate_in_pool(current_pool(stream->context->card), bytesize, stream);
    });
}

DOUBLE_EXPORT CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, std::size_t size,
                                            CUstream stream) {
    return cuMemAllocAsync(address, size, per_thread(stream));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, std::size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream) {
    return api(__func__, [&](Call &call) {
        *dptr = allocate_in_pool(usable(pool), bytesize, call.stream(hStream));
    });
}

DOUBLE_EXPORT CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, std::size_t size,
                                                    CUmemoryPool pool, CUstream stream) {
    return cuMemAllocFromPoolAsync(address, size, pool, per_thread(stream));
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream) {
    return api(__func__, [&](Call &call) {
        if (CUgraph capture = call.stream(hStream)->capture) {
            add_free_node(capture, dptr);
        } else if (!free_in_pool(dptr) && !free_graph_allocation(dptr)) {
            release(dptr);
        }
    });
}

DOUBLE_EXPORT CUresult cuMemFreeAsync_ptsz(CUdeviceptr address, CUstream stream) {
    return cuMemFreeAsync(address, per_thread(stream));
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool_out, CUdevice dev) {
    return api(__func__, [&](Call &) { *pool_out = default_pool(card_at(dev)); });
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice dev) {
    return api(__func__, [&](Call &) { *pool = current_pool(card_at(dev)); });
}

CUresult cuDeviceSetMemPool(CUdevice dev, CUmemoryPool pool) {
    return api(__func__, [&](Call &) {
        require(usable(pool)->card == card_at(dev));
        pools().current[pool->card] = pool;
    });
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *poolProps) {
    return api(__func__, [&](Call &) {
        const CUmemLocation &location = poolProps->location;
        *pool = &pools().all.emplace_back(CUmemPoolHandle_st{
            location.type == CU_MEM_LOCATION_TYPE_DEVICE ? card_at(location.id) : -1});
#if CUDA_VERSION >= 12020
        (*pool)->max_size = poolProps->maxSize;
#endif
    });
}

CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    return api(__func__, [&](Call &) {
        require(pool != pools().defaults[usable(pool)->card]);
        pool->alive = false;
        driver().shared_handles -= pool->shared ? 1 : 0;
        if (pool->used == 0) {
            pool->resize(0);
        }
    });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t minBytesToKeep) {
    return api(__func__, [&](Call &) { usable(pool)->trim(minBytesToKeep); });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value) {
    return api(__func__, [&](Call &) {
        if (attr == CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES) {
            usable(pool)->reuses_at_once = *static_cast<int *>(value) != 0;
        } else {
            require(attr == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
            usable(pool)->threshold = *static_cast<cuuint64_t *>(value);
        }
    });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attr, void *value) {
    return api(__func__, [&](Call &) {
        require(attr == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ||
                attr == CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
        *static_cast<cuuint64_t *>(value) =
            attr == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ? usable(pool)->used : usable(pool)->reserved;
    });
}

CUresult cuMemPoolExportToShareableHandle(void *handle_out, CUmemoryPool pool,
                                          CUmemAllocationHandleType, unsigned long long) {
    return api(__func__, [&](Call &) {
        driver().shared_handles += std::exchange(usable(pool)->shared, true) ? 0 : 1;
        *static_cast<int *>(handle_out) = -1; // no other process can import it
    });
}
