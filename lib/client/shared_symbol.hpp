// SPDX-License-Identifier: MIT
// The symbols through which copies of the client in one process cooperate.
//
// Under `hetsched-ctl run`, a program that uses libhetsched has two copies of the client: the
// library's and the gate's. The gate must know of the other, or it could wait for a unit that the
// program holds already.
//
// Both libraries define and export hetsched_client_v1, with the binding STB_GNU_UNIQUE. The dynamic
// linker then gives all references to it the same address, even in libraries that were opened with
// RTLD_LOCAL, whatever their order and their file names. Its size and meaning are fixed, since the
// copies may be from different releases: a change needs a new name.
#pragma once

#include <cstdint>

/// What the library's copies are doing; see LibraryState.
extern "C" __attribute__((visibility("default"))) std::uint32_t hetsched_client_v1;

/// Shared likewise, but only the shim and the layer that `enable` installs export it: they have a
/// gate each. One from when the layer counts memory.
extern "C" __attribute__((visibility("default"))) std::uint32_t hetsched_opencl_v1;

namespace hetsched::detail {

inline void mark_opencl_counted() {
    __atomic_store_n(&hetsched_opencl_v1, 1, __ATOMIC_SEQ_CST);
}

/// For the shim: whether another gate counts a part of what the driver says that the process has.
inline bool opencl_is_counted_apart() {
    return __atomic_load_n(&hetsched_opencl_v1, __ATOMIC_SEQ_CST) != 0;
}

/// A reading of hetsched_client_v1. It differs from an earlier one if a task of the library has
/// since asked for, got, yielded or released a unit.
class LibraryState {
  public:
    /// The lowest bit of each field. Counts that a forked child inherits may stay too high, which
    /// only makes its gate ask the host.
    enum Field : std::uint32_t {
        loaded = 1U << 0,
        tasks = 1U << 1,    ///< that hold or wait
        locks = 1U << 16,   ///< units' file locks that they hold
        changes = 1U << 24, ///< wraps around
    };

    static LibraryState now() {
        return LibraryState(__atomic_load_n(&hetsched_client_v1, __ATOMIC_RELAXED));
    }
    static void mark_loaded() { __atomic_fetch_or(&hetsched_client_v1, loaded, __ATOMIC_SEQ_CST); }
    static void add(Field field, int count) {
        __atomic_fetch_add(&hetsched_client_v1, field * count, __ATOMIC_SEQ_CST);
    }

    LibraryState() = default;
    bool operator==(const LibraryState &) const = default;

    [[nodiscard]] bool is_loaded() const { return (word_ & loaded) != 0; }
    [[nodiscard]] bool has_tasks() const { return is_loaded() && (word_ & (locks - tasks)) != 0; }
    [[nodiscard]] bool has_locks() const { return (word_ & (changes - locks)) != 0; }

  private:
    explicit LibraryState(std::uint32_t word) : word_(word) {}

    std::uint32_t word_ = 0;
};

/// Whether the process has loaded libhetsched, and so may hold grants that no gate knows of.
inline bool library_is_loaded() {
    return LibraryState::now().is_loaded();
}

} // namespace hetsched::detail
