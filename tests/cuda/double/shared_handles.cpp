// SPDX-License-Identifier: MIT
// Managed memory and legacy IPC. An opened handle gives memory of the same size, not the same data.
#include "cuda/double/allocators.hpp"

#include <cstring>
#include <utility>

using namespace cuda_double;

namespace {

void mark_shared(Allocation &allocation) {
    driver().shared_handles += std::exchange(allocation.shared, true) ? 0 : 1;
}

} // namespace

CUresult cuMemAllocManaged(CUdeviceptr *dptr, std::size_t bytesize, unsigned) {
    return api(__func__, [&](Call &call) {
        call.check_capture_allows();
        *dptr = allocate(call.context(), bytesize, Backing::managed);
    });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *pHandle, CUdeviceptr dptr) {
    return api(__func__, [&](Call &) {
        const auto found = driver().allocations.find(dptr);
        require(found != driver().allocations.end() && found->second.backing == Backing::card);
        mark_shared(found->second);
        *pHandle = {};
        std::memcpy(pHandle->reserved, &found->second.size, sizeof found->second.size);
    });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pdptr, CUipcMemHandle handle, unsigned) {
    return api(__func__, [&](Call &call) {
        std::size_t size = 0;
        std::memcpy(&size, handle.reserved, sizeof size);
        *pdptr = allocate(call.context(), size, Backing::borrowed);
        mark_shared(driver().allocations[*pdptr]);
    });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr dptr) {
    return api(__func__, [&](Call &) { release(dptr); });
}

/// Unlike memory, the event does not keep the process from surviving a checkpoint.
CUresult cuIpcGetEventHandle(CUipcEventHandle *pHandle, CUevent event) {
    return api(__func__, [&](Call &) {
        require(event != nullptr && event->alive && !event->timed, CUDA_ERROR_INVALID_HANDLE);
        *pHandle = {};
    });
}
