// SPDX-License-Identifier: MIT
// What the launcher's scenarios share. It is a plain driver-API program, which borrows only our way
// of calling NVRTC.
#pragma once

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <cuda.h>

#include <array>
#include <stdexcept>
#include <string>

namespace launcher {

inline void must(CUresult result, int line = __builtin_LINE(),
                 const char *file = __builtin_FILE()) {
    if (result != CUDA_SUCCESS) {
        throw std::runtime_error(file + (':' + std::to_string(line)) + ": CUDA error " +
                                 std::to_string(result));
    }
}

/// A kernel in the current context, which passes some time and then adds one to a counter.
class Worker {
  public:
    explicit Worker(unsigned long long cycles = 1000);
    Worker(const Worker &) = delete;
    Worker &operator=(const Worker &) = delete;
    ~Worker() = default;

    void launch(CUstream stream);

    /// Waits for the context's work.
    [[nodiscard]] unsigned count() const;

    CUfunction function = nullptr;
    struct {
        CUdeviceptr counter;
        unsigned long long cycles;
    } parameters{};
    std::array<void *, 2> arguments{&parameters.counter, &parameters.cycles};
};

/// Starts the driver, and makes a card's primary context current.
CUcontext open_card(int ordinal = 0);

CUstream make_stream(unsigned flags = CU_STREAM_NON_BLOCKING);

CUevent make_event();

/// The driver's export of that name, or null.
void *from_library(const std::string &name);

/// Captures in every mode while the streams involved are busy, with functions found by "dlsym" or
/// "lookup".
void every_capture(const std::string &method);

/// Runs a kernel of 150 ms in a stream that must not be queried: "per-thread", "destroyed",
/// "destroyed-by-lookup", "before-capture" or "during-capture".
void unqueried_stream(const std::string &reason);

/// Runs 50 kernels of 3 ms in a green context's stream, or says that the driver has none. It
/// can also print how many launches the double has timed.
void green_context(bool count_timed);

/// Makes 300 launches, and prints how many events the double has created, recorded and timed.
void count_events();

/// Launches in every way, with functions found by "link", "dlsym", "lookup" or "lookup2".
void every_entry_point(const std::string &method);

/// Prints what a program can tell about its symbols.
void symbols();

} // namespace launcher
