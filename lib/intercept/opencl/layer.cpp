// SPDX-License-Identifier: MIT
// What the ICD loader calls.
#include "intercept/opencl/device_order.hpp"
#include "intercept/opencl/launch.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstring>

namespace {

using namespace hetsched::intercept;

constexpr cl_uint entries = sizeof(cl_icd_dispatch) / sizeof(void *);
constexpr cl_uint entries_needed =
    offsetof(cl_icd_dispatch, clCreateFromGLTexture) / sizeof(void *);

template <typename T>
cl_int answer(const T &value, std::size_t room, void *out, std::size_t *size) {
    if (out != nullptr) {
        if (room < sizeof value) {
            return CL_INVALID_VALUE;
        }
        std::memcpy(out, &value, sizeof value);
    }
    if (size != nullptr) {
        *size = sizeof value;
    }
    return CL_SUCCESS;
}

/// The gate's thread and the drivers' callbacks call through the loader for as long as the process
/// lives, so a program's dlclose() must not unload it. `address` lies in the loader.
void keep_loaded(const void *address) {
    if (Dl_info loader{}; dladdr(address, &loader) != 0) {
        dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
}

cl_int initialise(const void *loader, cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                  cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret) {
    if (target_dispatch == nullptr || num_entries_ret == nullptr || layer_dispatch_ret == nullptr) {
        return CL_INVALID_VALUE;
    }
    if (num_entries < entries_needed) {
        warn_unscheduled("a loader older than OpenCL 1.2");
        return CL_INVALID_VALUE;
    }
    static cl_icd_dispatch table;
    static std::atomic<bool> in_use;
    if (in_use.exchange(true)) {
        if (target_dispatch->clEnqueueNDRangeKernel != table.clEnqueueNDRangeKernel) {
            warn_unscheduled("a second OpenCL loader");
        }
        return CL_INVALID_OPERATION;
    }

    keep_loaded(loader);
    *num_entries_ret = std::min(num_entries, entries);
    std::memcpy(&opencl::next, target_dispatch, *num_entries_ret * sizeof(void *));
    table = opencl::next;
    opencl::wrap_device_order(table);
    opencl::wrap_launches(table);
    opencl::wrap_commands(table);
    opencl::wrap_extensions(table);
    *layer_dispatch_ret = &table;
    return CL_SUCCESS;
}

} // namespace

HETSCHED_GATE_API cl_int clGetLayerInfo(cl_layer_info param_name, std::size_t param_value_size,
                                        void *param_value, std::size_t *param_value_size_ret) {
    switch (param_name) {
    case CL_LAYER_API_VERSION:
        return answer(cl_layer_api_version{CL_LAYER_API_VERSION_100}, param_value_size, param_value,
                      param_value_size_ret);
    case CL_LAYER_NAME:
        return answer("hetsched", param_value_size, param_value, param_value_size_ret);
    default:
        return CL_INVALID_VALUE;
    }
}

HETSCHED_GATE_API cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                                     cl_uint *num_entries_ret,
                                     const cl_icd_dispatch **layer_dispatch_ret) {
    return initialise(__builtin_return_address(0), num_entries, target_dispatch, num_entries_ret,
                      layer_dispatch_ret);
}

// Loaders that deinitialise their layers, as ocl-icd 2.3.5 does, need the next two functions and
// ignore clInitLayer(). The API's version is the same for them. Older headers declare neither.

/// No property is defined yet. One that a later loader passes is no reason to run unscheduled.
extern "C" HETSCHED_GATE_API cl_int clInitLayerWithProperties(
    cl_uint num_entries, const cl_icd_dispatch *target_dispatch, cl_uint *num_entries_ret,
    const cl_icd_dispatch **layer_dispatch_ret, const cl_ulong * /*properties*/) {
    return initialise(__builtin_return_address(0), num_entries, target_dispatch, num_entries_ret,
                      layer_dispatch_ret);
}

/// The loader is never unloaded, so it calls this only from its destructor at exit. By then the
/// gate has stopped calling the driver, and the host frees the process's grants.
extern "C" HETSCHED_GATE_API cl_int clDeinitLayer() {
    return CL_SUCCESS;
}
