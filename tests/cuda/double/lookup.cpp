// SPDX-License-Identifier: MIT
// The ways in which CUDA's runtime finds the driver's functions.
#include "cuda/double/driver.hpp"

#include <dlfcn.h>

#undef cuGetProcAddress

namespace {

void *find(const std::string &name, int version, cuuint64_t flags) {
    Dl_info self{};
    dladdr(reinterpret_cast<void *>(&find), &self);
    void *library = dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    const bool has_second =
        version >= (name == "cuGetProcAddress"                                              ? 12000
                    : name == "cuMemAlloc" || name == "cuMemFree" || name == "cuMemGetInfo" ? 3020
                    : name == "cuEventElapsedTime"                                          ? 12080
                    : name == "cuStreamBeginCapture"                                        ? 10010
                                                                                            : 0);
    const bool own_stream = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
    for (const std::string suffix : {"_v4", "_v2_ptsz", "_ptsz", "_v2", ""}) {
        void *function = dlsym(library, (name + suffix).c_str());
        if (function != nullptr && (has_second || !suffix.starts_with("_v2")) &&
            (version >= 12050 || suffix != "_v4") && (own_stream || !suffix.ends_with("_ptsz"))) {
            return function;
        }
    }
    return nullptr;
}

} // namespace

DOUBLE_EXPORT CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion,
                                        cuuint64_t flags) {
    *pfn = find(symbol, cudaVersion, flags);
    return *pfn != nullptr ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

// Before CUDA 12, the header has neither this function nor the type of its last parameter.
DOUBLE_EXPORT CUresult second_lookup(const char *symbol, void **function, int version,
                                     cuuint64_t flags, int *status) asm("cuGetProcAddress_v2");

CUresult second_lookup(const char *symbol, void **function, int version, cuuint64_t flags,
                       int *status) {
    *function = find(symbol, version, flags);
    if (status != nullptr) {
        *status = *function != nullptr ? 0 : 1;
    }
    return CUDA_SUCCESS;
}

/// The tables are private to NVIDIA, so its runtime cannot start on this double.
CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *) {
    *ppExportTable = nullptr;
    return CUDA_ERROR_NOT_SUPPORTED;
}
