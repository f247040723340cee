// SPDX-License-Identifier: MIT
// Green contexts, as in CUDA 12.5. One shares its card's primary context's modules and memory, but
// has streams and events of its own. A card has one multiprocessor, so there is nothing to split.
#include "cuda/double/driver.hpp"

#include <algorithm>

#if CUDA_VERSION >= 12050
using namespace cuda_double;

CUresult cuDeviceGetDevResource(CUdevice, CUdevResource *resource, CUdevResourceType type) {
    return api(__func__, [&](Call &) {
        *resource = {};
        resource->type = type;
        resource->sm.smCount = 1;
    });
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *phDesc, CUdevResource *resources, unsigned) {
    return api(__func__, [&](Call &) { *phDesc = reinterpret_cast<CUdevResourceDesc>(resources); });
}

CUresult cuGreenCtxCreate(CUgreenCtx *phCtx, CUdevResourceDesc, CUdevice dev, unsigned) {
    CUcontext primary = nullptr;
    if (const CUresult result = cuDevicePrimaryCtxRetain(&primary, dev); result != CUDA_SUCCESS) {
        return result;
    }
    return api(__func__, [&](Call &) {
        *phCtx = reinterpret_cast<CUgreenCtx>(
            &driver().contexts.emplace_back(CUctx_st{.card = primary->card, .green_of = primary}));
    });
}

CUresult cuGreenCtxDestroy(CUgreenCtx hCtx) {
    auto *context = reinterpret_cast<CUcontext>(hCtx);
    const auto &cards = driver().cards;
    const auto ordinal = static_cast<int>(std::ranges::find(cards, context->card) - cards.begin());
    const CUresult result = cuCtxDestroy(context);
    return result == CUDA_SUCCESS ? cuDevicePrimaryCtxRelease(ordinal) : result;
}

CUresult cuCtxFromGreenCtx(CUcontext *pContext, CUgreenCtx hCtx) {
    return api(__func__, [&](Call &) { *pContext = reinterpret_cast<CUcontext>(hCtx); });
}

CUresult cuGreenCtxStreamCreate(CUstream *phStream, CUgreenCtx greenCtx, unsigned flags, int) {
    return api(__func__, [&](Call &) {
        require(flags == CU_STREAM_NON_BLOCKING);
        *phStream = make_stream(reinterpret_cast<CUcontext>(greenCtx), false);
        (*phStream)->hides_context = true;
    });
}

CUresult cuStreamGetGreenCtx(CUstream hStream, CUgreenCtx *phCtx) {
    return api(__func__, [&](Call &call) {
        CUcontext context = call.stream(hStream)->context;
        *phCtx = context->green_of != nullptr ? reinterpret_cast<CUgreenCtx>(context) : nullptr;
    });
}
#endif
