// SPDX-License-Identifier: MIT
// The contexts and buffers of cuda-memory-job.
#pragma once

#include "cuda/double/abi.hpp"
#include "cuda/double/card/model.hpp"

#include <cuda.h>

#include <algorithm>
#include <span>
#include <vector>

/// The driver's function, which is looked up once.
#define DRIVER(name)                                                                               \
    ([] {                                                                                          \
        static const auto found = ::memory_job::lookup<decltype(&(name))>(#name, 12000);           \
        return found;                                                                              \
    }())

extern "C" CUresult first_lookup(const char *name, void **function, int version,
                                 cuuint64_t flags) asm("cuGetProcAddress");

namespace memory_job {

struct Failure {
    int code;
};

inline constexpr int wrong_data = -1;

inline void must(int code) {
    if (code != 0) {
        throw Failure{code};
    }
}

template <typename Pointer> Pointer lookup(const char *name, int version) {
    void *function = nullptr;
    must(first_lookup(name, &function, version, 0));
    return reinterpret_cast<Pointer>(function);
}

/// A card's primary context, with a stream. It is never released.
class Card {
  public:
    explicit Card(int ordinal) {
        must(DRIVER(cuDevicePrimaryCtxRetain)(&context_, ordinal));
        make_current();
        must(DRIVER(cuStreamCreate)(&stream_, CU_STREAM_NON_BLOCKING));
        timed_ = load(cuda_double::simulated_image);
        builtin_ = load(cuda_double::builtin_image);
    }

    [[nodiscard]] CUstream stream() const { return stream_; }
    void make_current() const { must(DRIVER(cuCtxSetCurrent)(context_)); }
    void synchronize() const { must(DRIVER(cuStreamSynchronize)(stream_)); }

    void launch(cuda_double::card::Time length) const {
        cuda_double::card::Kernel kernel{length};
        launch(timed_, &kernel);
    }

    void launch(cuda_double::Builtin builtin) const { launch(builtin_, &builtin); }

  private:
    static CUfunction load(const char *image) {
        CUmodule module = nullptr;
        CUfunction function = nullptr;
        must(DRIVER(cuModuleLoadData)(&module, image));
        must(DRIVER(cuModuleGetFunction)(&function, module, "kernel"));
        return function;
    }

    void launch(CUfunction function, void *argument) const {
        must(
            DRIVER(cuLaunchKernel)(function, 128, 1, 1, 256, 1, 1, 0, stream_, &argument, nullptr));
    }

    CUcontext context_ = nullptr;
    CUstream stream_ = nullptr;
    CUfunction timed_ = nullptr;
    CUfunction builtin_ = nullptr;
};

/// Device memory, and what it should hold. Only its start, middle and end are used, so a large one
/// is cheap. Each function makes the buffer's context current.
class DeviceBuffer {
  public:
    DeviceBuffer(const Card &card, std::uint64_t bytes, std::uint64_t tries, std::uint64_t seed)
        : card_(card), bytes_(bytes), value_(seed) {
        card_.make_current();
        CUresult result = CUDA_ERROR_OUT_OF_MEMORY;
        for (std::uint64_t i = 0; i < tries && result == CUDA_ERROR_OUT_OF_MEMORY; ++i) {
            result = DRIVER(cuMemAlloc)(&address_, bytes);
        }
        must(result);
        launch([](const cuda_double::Builtin &kernel) {
            for_each_byte(kernel, [&](unsigned char &byte, std::uint64_t offset) {
                byte = expected(kernel.arguments[2], offset);
            });
        });
        card_.synchronize();
    }

    [[nodiscard]] CUdeviceptr address() const { return address_; }

    void free() {
        card_.make_current();
        card_.synchronize();
        must(DRIVER(cuMemFree)(address_));
        address_ = 0;
    }

    /// Adds one to each byte. A launch that is captured does not run, so expect_adds() is apart.
    void launch_add() const {
        launch([](const cuda_double::Builtin &kernel) {
            for_each_byte(kernel, [](unsigned char &byte, std::uint64_t) { ++byte; });
        });
    }

    void expect_adds(unsigned count) { value_ += count; }

    void check(bool by_copies) const {
        must((by_copies ? copies_match() : kernel_matches()) ? 0 : wrong_data);
    }

  private:
    static constexpr std::uint64_t stripe = 512;

    static std::vector<std::uint64_t> stripes(std::uint64_t bytes) {
        return bytes < 3 * stripe
                   ? std::vector<std::uint64_t>{0}
                   : std::vector<std::uint64_t>{0, (bytes - stripe) / 2, bytes - stripe};
    }

    static unsigned char expected(std::uint64_t value, std::uint64_t offset) {
        return static_cast<unsigned char>(value + offset % 251);
    }

    template <typename Visit>
    static void for_each_byte(const cuda_double::Builtin &kernel, Visit visit) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const std::span all(reinterpret_cast<unsigned char *>(kernel.arguments[0]),
                            kernel.arguments[1]);
        for (const std::uint64_t start : stripes(all.size())) {
            for (std::uint64_t at = start; at < std::min(start + stripe, all.size()); ++at) {
                visit(all[at], at);
            }
        }
    }

    void launch(void (*function)(const cuda_double::Builtin &), bool *result = nullptr) const {
        card_.make_current();
        card_.launch({function, {address_, bytes_, value_, reinterpret_cast<CUdeviceptr>(result)}});
    }

    [[nodiscard]] bool kernel_matches() const {
        bool matches = false;
        launch(
            [](const cuda_double::Builtin &kernel) {
                bool same = true;
                for_each_byte(kernel, [&](unsigned char byte, std::uint64_t offset) {
                    same = same && byte == expected(kernel.arguments[2], offset);
                });
                // NOLINTNEXTLINE(performance-no-int-to-ptr)
                *reinterpret_cast<bool *>(kernel.arguments[3]) = same;
            },
            &matches);
        card_.synchronize();
        return matches;
    }

    [[nodiscard]] bool copies_match() const {
        card_.make_current();
        card_.synchronize();
        std::vector<unsigned char> copy(std::min(stripe, bytes_));
        return std::ranges::all_of(stripes(bytes_), [&](std::uint64_t offset) {
            must(DRIVER(cuMemcpyDtoH)(copy.data(), address_ + offset, copy.size()));
            return std::ranges::all_of(
                copy, [&](unsigned char byte) { return byte == expected(value_, offset++); });
        });
    }

    const Card &card_;
    CUdeviceptr address_ = 0;
    std::uint64_t bytes_;
    std::uint64_t value_;
};

} // namespace memory_job
