// SPDX-License-Identifier: MIT
// Memory and copies. An allocation starts as junk and ends at a margin of junk, between two pages
// that cannot be touched. A copy touches its host memory only when its turn comes.
#include "cuda/double/allocators.hpp"
#include "cuda/double/checkpoint.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

namespace cuda_double {
namespace {

constexpr std::size_t alignment = 256;
constexpr unsigned char junk = 0xcd;
const std::size_t page = getpagesize();

std::size_t round_up(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

unsigned char *bytes_at(CUdeviceptr address) {
    return reinterpret_cast<unsigned char *>(address); // NOLINT(performance-no-int-to-ptr)
}

/// By this process, even while it is checkpointed.
std::array<std::size_t, card::most_cards> taken{};

/// The latest sparse allocation to be freed, which is used again to save two system calls.
std::span<unsigned char> spare;

bool is_sparse(std::size_t size) {
    return driver().shared != nullptr && size > driver().shared->parameters().largest_filled;
}

/// These two return zero if there is no room for the addresses.
CUdeviceptr map_sparse(std::size_t size) {
    void *region = spare.size() == size ? std::exchange(spare, {}).data()
                                        : mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return region != MAP_FAILED ? reinterpret_cast<CUdeviceptr>(region) : 0;
}

CUdeviceptr map_filled(std::size_t size) {
    const std::size_t pages = round_up(size, page);
    void *region = mmap(nullptr, pages + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (region == MAP_FAILED) {
        return 0;
    }
    const auto start = reinterpret_cast<CUdeviceptr>(region) + page;
    mprotect(bytes_at(start), pages, PROT_READ | PROT_WRITE);
    std::memset(bytes_at(start), junk, pages);
    return start + pages - round_up(size, alignment);
}

void unmap(CUdeviceptr address, std::size_t size) {
    if (!is_sparse(size)) {
        munmap(bytes_at(address / page * page - page), round_up(size, page) + 2 * page);
    } else if (const auto old = std::exchange(spare, {bytes_at(address), size}); !old.empty()) {
        munmap(old.data(), old.size());
    }
}

CUdeviceptr allocate_now(const Call &call, std::size_t size, Backing backing) {
    call.check_capture_allows();
    return allocate(call.context(), size, backing);
}

/// The driver need not wait for work that uses the memory, so this does not.
void release_now(const Call &call, CUdeviceptr address, bool on_host) {
    call.check_capture_allows();
    static_cast<void>(call.context());
    const auto found = driver().allocations.find(address);
    if (found != driver().allocations.end() &&
        (found->second.backing == Backing::host) != on_host) {
        violation("memory was freed in the wrong way");
    }
    if (!free_in_pool(address) && !free_graph_allocation(address)) {
        release(address);
    }
}

const Allocation *holding(CUdeviceptr address, std::size_t size) {
    auto found = driver().allocations.upper_bound(address);
    if (found == driver().allocations.begin()) {
        return nullptr;
    }
    --found;
    const std::size_t offset = address - found->first;
    return offset < found->second.size && size <= found->second.size - offset ? &found->second
                                                                              : nullptr;
}

CUstream copy(const Call &call, void *to, const void *from, CUdeviceptr on_card, std::size_t size,
              CUstream handle) {
    const Allocation *allocation = holding(on_card, size);
    require(allocation != nullptr && allocation->backing != Backing::host);
    CUstream stream = call.stream(handle);
    require(stream->context == call.context() &&
                (allocation->context == call.context() || allocation->backing == Backing::borrowed),
            CUDA_ERROR_INVALID_CONTEXT);
    call.submit(stream, Access{[=] {
                    std::memcpy(to, from, size);
                    return CUDA_SUCCESS;
                }});
    return stream;
}

void copy_now(Call &call, void *to, const void *from, CUdeviceptr on_card, std::size_t size) {
    CUstream stream = copy(call, to, from, on_card, size, CU_STREAM_LEGACY);
    call.wait({stream, stream->queued});
    static_cast<void>(call.context());
}

} // namespace

void take_memory(int card, std::size_t bytes) {
    const Driver &d = driver();
    require(d.shared != nullptr ? d.shared->take(*d.record, card, bytes)
                                : bytes <= d.memory - taken.at(card),
            CUDA_ERROR_OUT_OF_MEMORY);
    taken.at(card) += bytes;
}

void give_back_memory(int card, std::size_t bytes) {
    taken.at(card) -= bytes;
    if (driver().record != nullptr) {
        driver().record->bytes.at(card) -= bytes;
    }
}

void take_memory(CUcontext context, std::size_t bytes) {
    take_memory(context->card, bytes);
    context->taken += bytes;
}

void give_back_memory(CUcontext context, std::size_t bytes) {
    give_back_memory(context->card, bytes);
    context->taken -= bytes;
}

CUdeviceptr allocate(CUcontext context, std::size_t size, Backing backing) {
    require(size != 0);
    const std::size_t on_card = backing == Backing::card ? size : 0;
    take_memory(context, on_card);
    const CUdeviceptr address = is_sparse(size) ? map_sparse(size) : map_filled(size);
    if (address == 0) {
        give_back_memory(context, on_card);
        throw CUDA_ERROR_OUT_OF_MEMORY;
    }
    driver().allocations[address] = {size, context, backing};
    return address;
}

void release(CUdeviceptr address) {
    const auto found = driver().allocations.find(address);
    if (found == driver().allocations.end()) {
        violation("memory was freed twice");
    }
    const auto [size, context, backing, shared] = found->second;
    driver().shared_handles -= shared ? 1 : 0;
    unmap(address, size);
    give_back_memory(context, backing == Backing::card ? size : 0);
    driver().allocations.erase(found);
}

bool margins_are_intact() {
    return std::ranges::all_of(driver().allocations, [](const auto &entry) {
        const unsigned char *start = bytes_at(entry.first);
        return entry.second.context->lost != CUDA_SUCCESS || is_sparse(entry.second.size) ||
               std::all_of(start + entry.second.size,
                           start + round_up(entry.second.size, alignment),
                           [](unsigned char byte) { return byte == junk; });
    });
}

void poison_memory(bool poisoned) {
    const std::lock_guard lock(driver().mutex);
    for (const auto &[address, allocation] : driver().allocations) {
        if (allocation.backing != Backing::host) {
            mprotect(bytes_at(address / page * page), address % page + allocation.size,
                     poisoned ? PROT_NONE : PROT_READ | PROT_WRITE);
        }
    }
}

void corrupt_memory() {
    const std::lock_guard lock(driver().mutex);
    for (const auto &[address, allocation] : driver().allocations) {
        if (allocation.backing != Backing::host) {
            ++*bytes_at(address);
            ++*bytes_at(address + allocation.size - 1);
        }
    }
}

void take_own_memory(CUcontext context) {
    if (driver().shared != nullptr && !context->has_own_memory) {
        take_memory(context, driver().shared->parameters().context);
        ++driver().record->contexts.at(context->card);
        context->has_own_memory = true;
    }
}

void free_memory_of(CUcontext context) {
    if (context->has_own_memory) {
        --driver().record->contexts.at(context->card);
    }
    for (auto next = driver().allocations.begin(); next != driver().allocations.end();) {
        if (const auto &[address, allocation] = *next++; allocation.context == context) {
            release(address);
        }
    }
    give_back_memory(context, context->taken);
}

} // namespace cuda_double

using namespace cuda_double;

CUresult cuMemAlloc(CUdeviceptr *dptr, std::size_t bytesize) {
    return api(__func__, [&](Call &call) { *dptr = allocate_now(call, bytesize, Backing::card); });
}

CUresult cuMemFree(CUdeviceptr dptr) {
    return api(__func__, [&](Call &call) { release_now(call, dptr, false); });
}

CUresult cuMemGetInfo(std::size_t *free, std::size_t *total) {
    return api(__func__, [&](Call &call) {
        const Driver &d = driver();
        const int card = call.context()->card;
        if (free != nullptr) {
            *free = d.shared != nullptr ? d.shared->free_bytes(card) : d.memory - taken.at(card);
        }
        if (total != nullptr) {
            *total = d.memory;
        }
    });
}

CUresult cuMemHostAlloc(void **pp, std::size_t bytesize, unsigned) {
    return api(__func__,
               [&](Call &call) { *pp = bytes_at(allocate_now(call, bytesize, Backing::host)); });
}

/// The double registers none.
CUresult cuMemHostUnregister(void *) {
    return api(__func__, [](Call &) { throw CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED; });
}

CUresult cuMemFreeHost(void *p) {
    return api(__func__,
               [&](Call &call) { release_now(call, reinterpret_cast<CUdeviceptr>(p), true); });
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
    return api(__func__, [&](Call &) {
        const Allocation *allocation = holding(ptr, 1);
        require(allocation != nullptr);
        if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED) {
            *static_cast<unsigned *>(data) = allocation->backing == Backing::managed ? 1 : 0;
            return;
        }
        require(attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
        *static_cast<unsigned *>(data) =
            allocation->backing == Backing::host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, std::size_t ByteCount,
                           CUstream hStream) {
    return api(__func__, [&](Call &call) {
        copy(call, bytes_at(dstDevice), srcHost, dstDevice, ByteCount, hStream);
    });
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, std::size_t ByteCount,
                           CUstream hStream) {
    return api(__func__, [&](Call &call) {
        copy(call, dstHost, bytes_at(srcDevice), srcDevice, ByteCount, hStream);
    });
}

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void *srcHost, std::size_t ByteCount) {
    return api(__func__, [&](Call &call) {
        copy_now(call, bytes_at(dstDevice), srcHost, dstDevice, ByteCount);
    });
}

CUresult cuMemcpyDtoH(void *dstHost, CUdeviceptr srcDevice, std::size_t ByteCount) {
    return api(__func__, [&](Call &call) {
        copy_now(call, dstHost, bytes_at(srcDevice), srcDevice, ByteCount);
    });
}

DOUBLE_EXPORT std::size_t cuDoubleBytesInUse(int card) {
    const std::lock_guard lock(driver().mutex);
    return taken.at(card);
}
