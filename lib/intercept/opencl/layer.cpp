// SPDX-License-Identifier: MIT
// What an ICD loader that has layers calls.
#include "intercept/opencl/dispatch.hpp"

#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <set>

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
/// lives, so a program's dlclose() must not unload it. `address` lies in the loader. False if it
/// has come here before: it would then have the layer twice.
bool keep_loaded(const void *address) {
    Dl_info loader{};
    if (dladdr(address, &loader) != 0) {
        dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
    static std::mutex mutex;
    static auto *const kept = new std::set<void *>;
    const std::lock_guard lock(mutex);
    return kept->insert(loader.dli_fbase).second;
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
    if (!keep_loaded(loader)) {
        return CL_INVALID_OPERATION;
    }
    *num_entries_ret = std::min(num_entries, entries);
    *layer_dispatch_ret = &opencl::attach_to_loader(*target_dispatch, *num_entries_ret);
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
