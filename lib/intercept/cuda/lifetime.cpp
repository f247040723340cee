// SPDX-License-Identifier: MIT
// Every way to destroy a stream or a context. The shim stops using it first.
#include "intercept/cuda/hooks.hpp"
#include "intercept/cuda/stream_lane.hpp"

#include <array>

namespace hetsched::intercept::cuda {
namespace {

/// The references to each card's primary context that the shim has seen taken; the driver may know
/// of more. Cards beyond the table have none.
std::array<std::atomic<long>, 256> references;

bool is_listed(int card) {
    return static_cast<unsigned>(card) < references.size();
}

Result destroy(Real &real, ContextHandle handle) {
    Context::forget([&](const Context &context) { return context.handle == handle; });
    return real(handle);
}

Result reset(Real &real, int card) {
    Context::forget([&](const Context &context) { return context.device == card; });
    return real(card);
}

Result release(Real &real, int card) {
    return is_listed(card) && --references[card] > 0 ? real(card) : reset(real, card);
}

} // namespace

Result cuStreamDestroy(Stream stream) {
    StreamLane::retire(stream);
    return HETSCHED_REAL(cuStreamDestroy)(stream);
}

Result cuStreamDestroy_v2(Stream stream) {
    StreamLane::retire(stream);
    return HETSCHED_REAL(cuStreamDestroy_v2)(stream);
}

Result cuCtxDestroy(ContextHandle context) {
    return destroy(HETSCHED_REAL(cuCtxDestroy), context);
}

Result cuCtxDestroy_v2(ContextHandle context) {
    return destroy(HETSCHED_REAL(cuCtxDestroy_v2), context);
}

Result cuCtxDetach(ContextHandle context) {
    return destroy(HETSCHED_REAL(cuCtxDetach), context);
}

/// This also releases the primary context, and may so destroy it.
Result cuGreenCtxDestroy(void *green) {
    Context::forget([](const Context &) { return true; });
    return HETSCHED_REAL(cuGreenCtxDestroy)(green);
}

Result cuDevicePrimaryCtxRetain(ContextHandle *context, int card) {
    const Result result = HETSCHED_REAL(cuDevicePrimaryCtxRetain)(context, card);
    if (result == success && is_listed(card)) {
        ++references[card];
    }
    return result;
}

Result cuDevicePrimaryCtxRelease(int card) {
    return release(HETSCHED_REAL(cuDevicePrimaryCtxRelease), card);
}

Result cuDevicePrimaryCtxRelease_v2(int card) {
    return release(HETSCHED_REAL(cuDevicePrimaryCtxRelease_v2), card);
}

/// This version may drop the references too, and counting too few is safe.
Result cuDevicePrimaryCtxReset(int card) {
    if (is_listed(card)) {
        references[card] = 0;
    }
    return reset(HETSCHED_REAL(cuDevicePrimaryCtxReset), card);
}

Result cuDevicePrimaryCtxReset_v2(int card) {
    return reset(HETSCHED_REAL(cuDevicePrimaryCtxReset_v2), card);
}

} // namespace hetsched::intercept::cuda
