// SPDX-License-Identifier: MIT
// The real driver, and as much of its ABI as the shim needs.
#pragma once

#include <atomic>
#include <cstdint>

namespace hetsched::intercept::cuda {

using Result = int;
inline constexpr Result success = 0;
inline constexpr Result not_found = 500;
inline constexpr Result not_ready = 600;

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

/// The handle of the real driver, for dlsym(). It takes the dynamic linker's lock.
void *real_driver();

/// One of the driver's functions. It is found at its first call and with no lock of ours held,
/// since that call may come from a constructor, or from within the driver.
class Real {
  public:
    constexpr explicit Real(const char *name) : name_(name) {}

    /// The arguments must have exactly the function's types.
    template <typename... Args> Result operator()(Args... args) {
        void *function = function_.load(std::memory_order_relaxed);
        if (function == nullptr && (function = find()) == nullptr) {
            return not_found;
        }
        return reinterpret_cast<Result (*)(Args...)>(function)(args...);
    }

  private:
    void *find();

    const char *name_;
    std::atomic<void *> function_{nullptr};
};

/// As an expression, the driver's function of that name.
#define HETSCHED_REAL(name)                                                                        \
    ([]() -> Real & {                                                                              \
        static constinit Real in_driver(#name);                                                    \
        return in_driver;                                                                          \
    }())

/// Begins a function that takes the place of the driver's. lookup.cpp lists them all.
#define HETSCHED_HOOK extern "C" __attribute__((visibility("default"))) Result

} // namespace hetsched::intercept::cuda
