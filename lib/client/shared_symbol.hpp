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

/// Zero until libhetsched is loaded, and one from then on.
extern "C" __attribute__((visibility("default"))) std::uint32_t hetsched_client_v1;

/// Likewise, but only the shim and the layer that `enable` installs export it: they have a gate
/// each. One from when the layer counts memory.
extern "C" __attribute__((visibility("default"))) std::uint32_t hetsched_opencl_v1;

namespace hetsched::detail {

inline void mark_opencl_counted() {
    __atomic_store_n(&hetsched_opencl_v1, 1, __ATOMIC_SEQ_CST);
}

/// For the shim: whether another gate counts a part of what the driver says that the process has.
inline bool opencl_is_counted_apart() {
    return __atomic_load_n(&hetsched_opencl_v1, __ATOMIC_SEQ_CST) != 0;
}

inline void mark_library_loaded() {
    __atomic_store_n(&hetsched_client_v1, 1, __ATOMIC_RELAXED);
}

/// Whether the process has loaded libhetsched, and so may hold grants that no gate knows of.
inline bool library_is_loaded() {
    return __atomic_load_n(&hetsched_client_v1, __ATOMIC_RELAXED) != 0;
}

} // namespace hetsched::detail
