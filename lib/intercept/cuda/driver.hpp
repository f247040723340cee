// SPDX-License-Identifier: MIT
// The real driver, and as much of its ABI as the shim needs.
#pragma once

#include <atomic>
#include <cstdint>

namespace hetsched::intercept::cuda {

using Result = int;
inline constexpr Result success = 0;
inline constexpr Result not_initialized = 3;
inline constexpr Result device_unavailable = 46;
inline constexpr Result invalid_context = 201;
inline constexpr Result not_found = 500;
inline constexpr Result not_ready = 600;
inline constexpr Result not_supported = 801;

using ContextHandle = struct OpaqueContext *;
using Event = struct OpaqueEvent *;
using Stream = struct OpaqueStream *;

struct Sizes {
    unsigned x, y, z;

    [[nodiscard]] std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
};

/// How CUlaunchConfig begins.
struct LaunchConfig {
    Sizes grid, block;
    unsigned shared;
    Stream stream;
};

/// CUDA_LAUNCH_PARAMS.
struct LaunchParameters {
    void *function;
    LaunchConfig config;
    void **arguments;
};

/// What a null stream stands for. The numbers are the handles that name these streams explicitly.
enum class DefaultStream : std::uintptr_t { legacy = 1, per_thread = 2 };

inline Stream handle_of(DefaultStream stream) {
    return reinterpret_cast<Stream>(stream); // NOLINT(performance-no-int-to-ptr)
}

inline Stream resolve(Stream stream, DefaultStream default_stream) {
    return stream != nullptr ? stream : handle_of(default_stream);
}

/// The handle of the real driver, for dlsym(). It takes the dynamic linker's lock.
void *real_driver();

/// Null if the driver lacks it. It takes the dynamic linker's lock only for an indirect function.
void *driver_function(const char *name);

/// One of the driver's functions. It is found at its first call and with no lock of ours held,
/// since that call may come from a constructor, or from within the driver.
class Real {
  public:
    constexpr explicit Real(const char *name) : name_(name) {}

    /// The arguments must have exactly the function's types. `not_found` if the driver lacks it.
    template <typename... Args> Result operator()(Args... args) {
        const Result result = failure();
        return result != success ? result : even_if_locked(args...);
    }

    /// For a function that a locked driver still answers.
    template <typename... Args> Result even_if_locked(Args... args) {
        return exists() ? reinterpret_cast<Result (*)(Args...)>(
                              function_.load(std::memory_order_relaxed))(args...)
                        : not_found;
    }

    bool exists() {
        return function_.load(std::memory_order_relaxed) != nullptr ||
               (!missing_.load(std::memory_order_relaxed) && find());
    }

    /// From now on the driver is left alone, and every call gives this error.
    static void fail_all(Result result) { all_fail_with = result; }
    static Result failure() { return all_fail_with.load(std::memory_order_relaxed); }

  private:
    bool find();

    static inline constinit std::atomic<Result> all_fail_with = success;

    const char *name_;
    std::atomic<void *> function_{nullptr};
    std::atomic<bool> missing_{false};
};

/// The functions that the shim calls with a lock held. find_all() must come first.
namespace real {
#define HETSCHED_LOCKED_CALLS(each)                                                                \
    each(cuCtxPopCurrent_v2) each(cuCtxPushCurrent_v2) each(cuEventCreate) each(cuEventDestroy_v2) \
        each(cuEventElapsedTime) each(cuEventQuery) each(cuEventRecord) each(cuStreamIsCapturing)  \
            each(cuStreamQuery) each(cuThreadExchangeStreamCaptureMode)
#define HETSCHED_DECLARE(name) inline constinit Real name(#name);
HETSCHED_LOCKED_CALLS(HETSCHED_DECLARE)
#undef HETSCHED_DECLARE

void find_all();
} // namespace real

/// As an expression, the driver's function of that name.
#define HETSCHED_REAL(name)                                                                        \
    ([]() -> Real & {                                                                              \
        static constinit Real real_function(#name);                                                \
        return real_function;                                                                      \
    }())

/// Begins a function that takes the place of the driver's. lookup.cpp lists the wrappers.
#define HETSCHED_HOOK extern "C" __attribute__((visibility("default"))) Result

} // namespace hetsched::intercept::cuda
