// SPDX-License-Identifier: MIT
// What `hetsched-ctl enable` and the shim that it installs agree on. CMakeLists.txt has the same
// names.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HETSCHED_LOADER_FOLDER "/var/lib/hetsched-loader"
#define HETSCHED_LOADER_CACHE "/etc/ld.so.cache"

/// The driver's alias. Apptainer binds what begins with "libcuda.so", and ldconfig deletes a
/// dangling link that has ".so." in its name.
#define HETSCHED_MACHINE_ALIAS "libcuda.so-hetsched"

/// That shim's function for the path of the real driver.
#define HETSCHED_DRIVER_PATH_FUNCTION "hetsched_cuda_driver_path"

/// Where the dynamic linker looks if the file that its cache names is missing. Null ends the list.
extern const char *const hetsched_default_folders[] __attribute__((visibility("hidden")));

/// The contents of ld.so.cache, and how many of its entries have been read.
struct hetsched_cache_reader {
    const char *bytes;
    size_t size;
    uint32_t next;
};

/// The next path that the cache has for `name`, of any architecture. Null after the last, and for a
/// damaged cache. Neither this nor the next function calls libc.
__attribute__((visibility("hidden"))) const char *
hetsched_next_cached(struct hetsched_cache_reader *cache, const char *name);

/// Whether a file that begins with `bytes` is an ELF file for this architecture.
__attribute__((visibility("hidden"))) bool hetsched_is_native(const char *bytes, size_t size);

#ifdef __cplusplus
}
#endif
