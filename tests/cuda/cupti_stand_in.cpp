// SPDX-License-Identifier: MIT
// A libcupti.so.13 that begins to attach as the real one does. It makes no call through the shim.
#include <dlfcn.h>

extern "C" __attribute__((visibility("default"))) bool standInSubscribe() {
    return dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetExportTable") != nullptr;
}
