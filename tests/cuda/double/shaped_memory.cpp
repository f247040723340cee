// SPDX-License-Identifier: MIT
// Pitched memory, and arrays of the plain formats. An array has no padding, and nothing may read
// it.
#include "cuda/double/allocators.hpp"

#include <algorithm>

using namespace cuda_double;

struct CUarray_st {
    CUcontext context;
    CUdeviceptr memory; ///< zero if it is mapped later
};

namespace {

std::size_t channel_bytes(CUarray_format format) {
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        throw CUDA_ERROR_INVALID_VALUE;
    }
}

CUarray make_array(const Call &call, CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels) {
    static auto *const arrays = new std::deque<CUarray_st>;
    call.check_capture_allows();
    require(shape.Width != 0 && std::max({shape.Width, shape.Height, shape.Depth}) <= 1 << 17);
    const bool has_layers = (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
    const auto halve = [](std::size_t &extent) { return extent > 1 && (extent /= 2) != 0; };
    std::size_t elements = 0;
    for (bool smaller = true; smaller && levels-- != 0;) {
        elements += shape.Width * std::max(shape.Height, 1UL) * std::max(shape.Depth, 1UL);
        smaller = halve(shape.Width);
        smaller = halve(shape.Height) || smaller;
        smaller = (!has_layers && halve(shape.Depth)) || smaller;
    }
    const std::size_t bytes = elements * shape.NumChannels * channel_bytes(shape.Format);
    const bool mapped_later =
        (shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0;
    return &arrays->emplace_back(CUarray_st{
        call.context(), mapped_later ? 0 : allocate(call.context(), bytes, Backing::card)});
}

void destroy_array(CUarray array) {
    require(array != nullptr && array->context != nullptr, CUDA_ERROR_INVALID_HANDLE);
    if (array->memory != 0) {
        release(array->memory);
    }
    array->context = nullptr;
}

} // namespace

CUresult cuMemAllocPitch(CUdeviceptr *dptr, std::size_t *pPitch, std::size_t WidthInBytes,
                         std::size_t Height, unsigned ElementSizeBytes) {
    return api(__func__, [&](Call &call) {
        call.check_capture_allows();
        require(ElementSizeBytes == 4 || ElementSizeBytes == 8 || ElementSizeBytes == 16);
        *pPitch = (WidthInBytes + 511) / 512 * 512;
        *dptr = allocate(call.context(), *pPitch * Height, Backing::card);
    });
}

CUresult cuArrayCreate(CUarray *pHandle, const CUDA_ARRAY_DESCRIPTOR *pAllocateArray) {
    return api(__func__, [&](Call &call) {
        const auto &[width, height, format, channels] = *pAllocateArray;
        *pHandle = make_array(call, {width, height, 0, format, channels, 0}, 1);
    });
}

CUresult cuArray3DCreate(CUarray *pHandle, const CUDA_ARRAY3D_DESCRIPTOR *pAllocateArray) {
    return api(__func__, [&](Call &call) { *pHandle = make_array(call, *pAllocateArray, 1); });
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *pHandle,
                                const CUDA_ARRAY3D_DESCRIPTOR *pMipmappedArrayDesc,
                                unsigned numMipmapLevels) {
    return api(__func__, [&](Call &call) {
        *pHandle = reinterpret_cast<CUmipmappedArray>(
            make_array(call, *pMipmappedArrayDesc, std::max(numMipmapLevels, 1U)));
    });
}

CUresult cuArrayDestroy(CUarray hArray) {
    return api(__func__, [&](Call &) { destroy_array(hArray); });
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray hMipmappedArray) {
    return api(__func__,
               [&](Call &) { destroy_array(reinterpret_cast<CUarray>(hMipmappedArray)); });
}
