// SPDX-License-Identifier: MIT
// Cards and contexts. Card N is on bus 0x40 + N, and its UUID repeats that number. With
// CUDA_DOUBLE_MIG or CUDA_DOUBLE_MPS set, each says that it is a MIG instance or is shared by MPS.
#include "cuda/double/abi.hpp"
#include "cuda/double/allocators.hpp"
#include "cuda/double/card/uuid.hpp"
#include "cuda/double/simulated.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

using namespace cuda_double;

namespace {

constexpr int first_bus = 0x40;

void destroy(Call &call, CUcontext context) {
    call.wait(context);
    for (auto &stream : driver().streams) {
        stream.alive = stream.alive && stream.context != context;
    }
    for (auto &event : driver().events) {
        event.alive = event.alive && event.context != context;
    }
    free_memory_of(context);
    simulated::close(context);
    *context = {.card = context->card, .alive = false, .retained = context->retained};
}

int attribute(CUdevice_attribute which, int card) {
    switch (which) {
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return first_bus + card;
    case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
    case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
        return 0;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
        return std::getenv("CUDA_DOUBLE_EXCLUSIVE") != nullptr ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS
                                                               : CU_COMPUTEMODE_DEFAULT;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return 8;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return card % 2 * 6; // NVRTC's double does not know 8.6
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_MULTI_DEVICE_LAUNCH:
        return 1;
#if CUDA_VERSION >= 12030
    case CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        return std::getenv("CUDA_DOUBLE_MPS") != nullptr ? 1 : 0;
#endif
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return shared_bytes;
    default:
        throw CUDA_ERROR_INVALID_VALUE;
    }
}

} // namespace

int cuda_double::card_at(CUdevice ordinal) {
    require(ordinal >= 0 && ordinal < std::ssize(driver().cards), CUDA_ERROR_INVALID_DEVICE);
    return driver().cards[ordinal];
}

CUdevice cuda_double::ordinal_of(int card) {
    const auto &cards = driver().cards;
    return static_cast<CUdevice>(std::ranges::find(cards, card) - cards.begin());
}

CUresult cuDeviceGetCount(int *count) {
    return api(__func__, [&](Call &) { *count = static_cast<int>(driver().cards.size()); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    return api(__func__, [&](Call &) {
        card_at(ordinal);
        *device = ordinal;
    });
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    return api(__func__, [&](Call &) {
        std::snprintf(name, len, "Double %d%s", card_at(dev),
                      std::getenv("CUDA_DOUBLE_MIG") != nullptr ? " MIG 1g.5gb" : "");
    });
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice dev) {
    return api(__func__, [&](Call &) {
        std::ranges::copy(card::uuid_bytes(first_bus + card_at(dev)), uuid->bytes);
    });
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    return api(__func__, [&](Call &) { *pi = attribute(attrib, card_at(dev)); });
}

CUresult cuDeviceTotalMem(std::size_t *bytes, CUdevice dev) {
    return api(__func__, [&](Call &) {
        card_at(dev);
        *bytes = driver().memory;
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    return api(__func__, [&](Call &) {
        CUctx_st &context = driver().primary[card_at(dev)];
        context.card = card_at(dev);
        take_own_memory(&context);
        context.alive = true;
        ++context.retained;
        *pctx = &context;
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    return api(__func__, [&](Call &call) {
        CUctx_st &context = driver().primary[card_at(dev)];
        require(context.retained > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--context.retained == 0) {
            destroy(call, &context);
        }
    });
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
    return api(__func__, [&](Call &call) { destroy(call, &driver().primary[card_at(dev)]); });
}

DOUBLE_EXPORT CUresult cuCtxCreate_v2(CUcontext *pctx, unsigned, CUdevice dev) {
    return api(__func__, [&](Call &) {
        CUcontext context = &driver().contexts.emplace_back(CUctx_st{card_at(dev)});
        take_own_memory(context);
        *pctx = context;
        context_stack().push_back(*pctx);
    });
}

// cuda.h declares only one version, and older ones lack this one's types.
DOUBLE_EXPORT CUresult fourth_create(CUcontext *context, void *, unsigned flags,
                                     CUdevice device) asm("cuCtxCreate_v4");

CUresult fourth_create(CUcontext *context, void *, unsigned flags, CUdevice device) {
    return cuCtxCreate_v2(context, flags, device);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned *flags, int *active) {
    return api(__func__, [&](Call &) {
        const CUctx_st &context = driver().primary[card_at(dev)];
        *flags = 0;
        *active = context.alive && context.retained > 0 ? 1 : 0;
    });
}

CUresult cuCtxDestroy(CUcontext ctx) {
    return api(__func__, [&](Call &call) {
        require(ctx != nullptr && ctx->alive && ctx->retained == 0, CUDA_ERROR_INVALID_CONTEXT);
        destroy(call, ctx);
        if (!context_stack().empty() && context_stack().back() == ctx) {
            context_stack().pop_back();
        }
    });
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    return api(__func__, [&](Call &) {
        require(ctx != nullptr);
        context_stack().push_back(ctx);
    });
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    return api(__func__, [&](Call &) {
        require(!context_stack().empty(), CUDA_ERROR_INVALID_CONTEXT);
        if (pctx != nullptr) {
            *pctx = context_stack().back();
        }
        context_stack().pop_back();
    });
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    return api(__func__, [&](Call &) {
        if (!context_stack().empty()) {
            context_stack().pop_back();
        }
        if (ctx != nullptr) {
            context_stack().push_back(ctx);
        }
    });
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    if (does_nothing && !context_stack().empty()) {
        *pctx = context_stack().back();
        return CUDA_SUCCESS;
    }
    return api(__func__,
               [&](Call &) { *pctx = context_stack().empty() ? nullptr : context_stack().back(); });
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return api(__func__, [&](Call &call) { *device = ordinal_of(call.context()->card); });
}

CUresult cuCtxSynchronize() {
    return api(__func__, [&](Call &call) {
        for (auto &stream : driver().streams) {
            if (stream.context == call.context() && stream.capture != nullptr) {
                stream.capture->invalidated = true;
                require(false, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
            }
        }
        call.wait(call.context());
        shrink_pools();
        static_cast<void>(call.context());
    });
}
