// SPDX-License-Identifier: MIT
// Between the driver's double and the kernels that NVRTC's double has compiled for the host.
#pragma once

namespace cuda_double {

/// A "cubin" is this, and then the path of a shared object.
inline constexpr char image_mark[] = "CUDA double: ";

/// The image of a module for a simulated card. It has a kernel of every name, whose one parameter
/// is a card::Kernel.
inline constexpr char simulated_image[] = "CUDA double, simulated";

/// The image of a module for a program that has no compiler. It has a kernel of every name, whose
/// one parameter is a Builtin.
inline constexpr char builtin_image[] = "CUDA double, built in";

/// A function of the program's, which runs once, in stream order.
struct Builtin {
    void (*function)(const Builtin &);
    unsigned long long arguments[4];
};

inline constexpr unsigned warp_size = 32;
inline constexpr unsigned shared_bytes = 100 * 1024;

struct Triple {
    unsigned x, y, z;
};

/// The running thread. A module has a pointer to it, called `double_thread`.
struct Thread {
    Triple index, block, block_size, grid_size;

    /// Waits for the block; returns how many of its threads voted.
    unsigned (*barrier)(bool vote);
    /// Waits for the lanes in the mask; returns each lane's value, and those that took part.
    const unsigned long long *(*exchange)(unsigned *mask, unsigned long long value);
    void (*trap)();
};

/// For a kernel NAME, a module has one of these, called `double_kernel_NAME`.
struct Kernel {
    void (*call)(void **arguments);
    unsigned parameters;
    unsigned sizes[64];
    unsigned alignments[64];
};

} // namespace cuda_double
