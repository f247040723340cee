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

/// A file's contents, or their beginning.
struct hetsched_file_view {
    const char *bytes;
    size_t size;
};

// None of these calls libc.
#pragma GCC visibility push(hidden)

/// The next path that ld.so.cache has for `name`, of any architecture, from the entry `next` on.
/// A null `name` matches any. Null after the last, and for a damaged cache.
const char *hetsched_next_cached(struct hetsched_file_view cache, const char *name, uint32_t *next);

/// Whether it is an ELF file for this architecture.
bool hetsched_is_native(struct hetsched_file_view file);

/// A shim names the libraries that it needs within this many bytes.
enum { HETSCHED_NAMES_SIZE = 128 << 10 };

/// Whether it is either shim, of any release.
bool hetsched_is_shim(struct hetsched_file_view file);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
