// SPDX-License-Identifier: MIT
// The two places where the layer's functions can be put: in a loader, and in a driver.
//
// Every OpenCL object begins with a pointer to its driver's table of functions, through which any
// loader calls. For a loader that has no layers, ours are written into that table. A process may
// have loaders of both kinds. `next` then goes straight to the driver's original functions, so no
// call passes the layer twice.
#pragma once

#include "intercept/opencl/driver.hpp"

namespace hetsched::intercept::opencl {

/// The layer's table for a loader that has `entries` functions in `below`. Null entries are left
/// to the loader. It must stay loaded.
const cl_icd_dispatch &attach_to_loader(const cl_icd_dispatch &below, std::size_t entries);

/// Puts the layer into the tables of these platforms' drivers, which must stay loaded. Those that
/// have it already are left alone.
void attach_to_drivers(const std::vector<cl_platform_id> &platforms);

/// The table through which a loader calls the object's driver.
inline cl_icd_dispatch &table_of(const void *object) {
    return **static_cast<cl_icd_dispatch *const *>(object);
}

/// Whether the object's driver has that function, which its version of OpenCL must define. Loaders
/// do not check.
template <auto entry> bool driver_has(const void *object) {
    // In place of a first function, this marks a driver whose table the loader keeps (cl_khr_icd
    // 2).
    constexpr auto kept_by_loader =
        static_cast<std::uintptr_t>(sizeof(void *) == 8 ? 0x4F50454E434C3331 : 0x434C3331);
    const cl_icd_dispatch &table = table_of(object);
    return table.*entry != nullptr ||
           reinterpret_cast<std::uintptr_t>(table.clGetPlatformIDs) == kept_by_loader;
}

/// Replaces one function in a driver's table, even a constant one. False if that is forbidden.
bool replace_entry(void *entry, void *function);

} // namespace hetsched::intercept::opencl
