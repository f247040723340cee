// SPDX-License-Identifier: MIT
// The functions that take the place of the driver's. Those with a stream have a twin, NAME_ptsz,
// for which a null stream is the thread's own.
#pragma once

#include "intercept/cuda/driver.hpp"

#include <cstddef>

namespace hetsched::intercept::cuda {

using HostFunction = void (*)(void *data);
using StreamCallback = void (*)(Stream stream, Result status, void *data);

// NOLINTBEGIN(bugprone-macro-parentheses): declarators
#define HETSCHED_HOOKS(name, parameters)                                                           \
    HETSCHED_HOOK name parameters;                                                                 \
    HETSCHED_HOOK name##_ptsz parameters
// NOLINTEND(bugprone-macro-parentheses)

// launch.cpp
HETSCHED_HOOKS(cuLaunchKernel, (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                unsigned, Stream, void **, void **));
HETSCHED_HOOKS(cuLaunchCooperativeKernel, (void *, unsigned, unsigned, unsigned, unsigned, unsigned,
                                           unsigned, unsigned, Stream, void **));
HETSCHED_HOOKS(cuLaunchKernelEx, (const LaunchConfig *, void *, void **, void **));
HETSCHED_HOOKS(cuGraphLaunch, (void *, Stream));
HETSCHED_HOOKS(cuLaunchHostFunc, (Stream, HostFunction, void *));
HETSCHED_HOOKS(cuStreamAddCallback, (Stream, StreamCallback, void *, unsigned));
HETSCHED_HOOK cuLaunchCooperativeKernelMultiDevice(LaunchParameters *, unsigned, unsigned);
HETSCHED_HOOK cuLaunch(void *);
HETSCHED_HOOK cuLaunchGrid(void *, int, int);
HETSCHED_HOOK cuLaunchGridAsync(void *, int, int, Stream);

// capture.cpp
HETSCHED_HOOKS(cuStreamBeginCapture, (Stream));
HETSCHED_HOOKS(cuStreamBeginCapture_v2, (Stream, int));
HETSCHED_HOOKS(cuStreamBeginCaptureToGraph,
               (Stream, void *, const void *, const void *, std::size_t, int));
HETSCHED_HOOKS(cuStreamEndCapture, (Stream, void **));

// current_context.cpp
HETSCHED_HOOK cuCtxGetCurrent(ContextHandle *);
HETSCHED_HOOK cuCtxSetCurrent(ContextHandle);
HETSCHED_HOOK cuCtxPushCurrent(ContextHandle);
HETSCHED_HOOK cuCtxPushCurrent_v2(ContextHandle);
HETSCHED_HOOK cuCtxPopCurrent(ContextHandle *);
HETSCHED_HOOK cuCtxPopCurrent_v2(ContextHandle *);
HETSCHED_HOOK cuCtxGetDevice(int *);
HETSCHED_HOOK cuCtxGetDevice_v2(int *, ContextHandle);

// lifetime.cpp
HETSCHED_HOOK cuStreamDestroy(Stream);
HETSCHED_HOOK cuStreamDestroy_v2(Stream);
HETSCHED_HOOK cuCtxDestroy(ContextHandle);
HETSCHED_HOOK cuCtxDestroy_v2(ContextHandle);
HETSCHED_HOOK cuCtxDetach(ContextHandle);
HETSCHED_HOOK cuGreenCtxDestroy(void *);
HETSCHED_HOOK cuDevicePrimaryCtxRetain(ContextHandle *, int);
HETSCHED_HOOK cuDevicePrimaryCtxRelease(int);
HETSCHED_HOOK cuDevicePrimaryCtxRelease_v2(int);
HETSCHED_HOOK cuDevicePrimaryCtxReset(int);
HETSCHED_HOOK cuDevicePrimaryCtxReset_v2(int);

// lookup.cpp
HETSCHED_HOOK cuGetProcAddress(const char *, void **, int, std::uint64_t);
HETSCHED_HOOK cuGetProcAddress_v2(const char *, void **, int, std::uint64_t, int *);

#undef HETSCHED_HOOKS

} // namespace hetsched::intercept::cuda
