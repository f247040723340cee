// SPDX-License-Identifier: MIT
// How the shim that `hetsched-ctl enable` installs finds the driver.
//
// Every program on the machine gets this shim, so it loads whatever else is missing. It has the
// gate inside, and its own file has the name of the driver's alias and lies after the links in
// its RUNPATH. So if no link leads to the driver, the dynamic linker takes the shim for the alias.
//
// The right driver is the one that the loader's cache would give without us. If the links are out
// of date, the shim loads that one itself; dlsym() on the shim's handle then lacks only functions
// that are newer than the shim. If there is no driver, the shim fails to load, as programs that
// probe for one expect.
#include "intercept/cuda/machine.h"

#include "intercept/cuda/early.h"
#include "intercept/cuda/symbols.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define EXPORTED __attribute__((visibility("default")))

static const char driver_name[] = "libcuda.so.1";

/// What the dynamic linker would load without us; empty if nothing.
static char system_driver[PATH_MAX];
/// Whether the cache has the shim. In a container it has not, and the alias is right.
static bool is_enabled;
static bool has_searched;

static bool has_prefix(const char *text, const char *prefix) {
    for (; *prefix != '\0'; ++text, ++prefix) {
        if (*text != *prefix) {
            return false;
        }
    }
    return true;
}

static size_t append_to_path(size_t size, const char *text) {
    while (*text != '\0' && size + 1 < sizeof system_driver) {
        system_driver[size++] = *text++;
    }
    system_driver[size] = '\0';
    return size;
}

static bool is_same_file(const char *one, const char *other) {
    struct stat first;
    struct stat second;
    // NOLINTBEGIN(clang-analyzer-core.UndefinedBinaryOperatorResult): the kernel fills them
    return early_syscall(SYS_newfstatat, AT_FDCWD, (long)one, (long)&first, 0, 0) == 0 &&
           early_syscall(SYS_newfstatat, AT_FDCWD, (long)other, (long)&second, 0, 0) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    // NOLINTEND(clang-analyzer-core.UndefinedBinaryOperatorResult)
}

/// Empty if the file cannot be read.
static struct hetsched_file_view map_file(const char *path) {
    struct hetsched_file_view view = {NULL, 0};
    const long file = early_syscall(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0, 0);
    if (file >= 0) {
        const long size = early_syscall(SYS_lseek, file, 0, SEEK_END, 0, 0);
        const long address = early_syscall(SYS_mmap, 0, size, PROT_READ, MAP_PRIVATE, file);
        early_syscall(SYS_close, file, 0, 0, 0, 0);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        view.bytes = address > 0 ? (const char *)address : NULL;
        view.size = address > 0 ? (size_t)size : 0;
    }
    return view;
}

static void unmap_file(struct hetsched_file_view view) {
    early_syscall(SYS_munmap, (long)view.bytes, (long)view.size, 0, 0, 0);
}

static bool is_driver(const char *path) {
    if (is_same_file(path, HETSCHED_LOADER_FOLDER "/driver/" HETSCHED_MACHINE_ALIAS)) {
        return true; // as `enable` found
    }
    const struct hetsched_file_view file = map_file(path);
    const bool result = hetsched_is_native(file) && !hetsched_is_shim(file);
    unmap_file(file);
    return result;
}

static void search_cache(void) {
    const struct hetsched_file_view cache = map_file(HETSCHED_LOADER_CACHE);
    uint32_t next = 0;
    for (const char *path; (path = hetsched_next_cached(cache, driver_name, &next)) != NULL;) {
        if (has_prefix(path, HETSCHED_LOADER_FOLDER "/")) {
            is_enabled = true;
        } else if (system_driver[0] == '\0' && is_driver(path)) {
            append_to_path(0, path);
        }
    }
    unmap_file(cache);
}

static void find_system_driver(void) {
    if (has_searched) {
        return;
    }
    has_searched = true;
    search_cache();
    for (const char *const *folder = hetsched_default_folders;
         *folder != NULL && system_driver[0] == '\0'; ++folder) {
        append_to_path(append_to_path(append_to_path(0, *folder), "/"), driver_name);
        if (!is_driver(system_driver)) {
            system_driver[0] = '\0';
        }
    }
}

static bool is_right_driver(const struct link_map *driver) {
    find_system_driver();
    return driver != NULL && driver->l_ld != _DYNAMIC &&
           (!is_enabled || system_driver[0] == '\0' || is_same_file(driver->l_name, system_driver));
}

const struct link_map *hetsched_early_driver(const struct link_map *shim) {
    const struct link_map *driver = hetsched_loaded_as(shim, HETSCHED_MACHINE_ALIAS);
    return is_right_driver(driver) ? driver : NULL;
}

/// Where the program's own look-ups reach the shim, they must reach the driver behind it.
static int driver_scope(void) {
    void *program = dlopen(NULL, RTLD_LAZY);
    const bool is_global = dlsym(program, "hetsched_cuda_driver_path") != NULL;
    dlerror();
    return is_global ? RTLD_GLOBAL : RTLD_LOCAL;
}

/// The shim's constructor makes the first call.
void *hetsched_open_driver(void) {
    static void *handle;
    static bool has_opened;
    if (!has_opened) {
        has_opened = true;
        struct link_map *alias = NULL;
        handle = dlopen(HETSCHED_MACHINE_ALIAS, RTLD_LAZY | RTLD_NOLOAD);
        if (handle != NULL) {
            dlinfo(handle, RTLD_DI_LINKMAP, (void *)&alias);
        }
        if (!is_right_driver(alias)) {
            handle =
                system_driver[0] != '\0' ? dlopen(system_driver, RTLD_LAZY | driver_scope()) : NULL;
        }
    }
    return handle;
}

bool hetsched_has_own_gate(void) {
    return true;
}

/// For `hetsched-ctl run`. It is a path that outlasts both a driver upgrade and `disable`.
EXPORTED const char *hetsched_cuda_driver_path(void) {
    const struct link_map *driver = hetsched_driver_map();
    if (driver == NULL) {
        return "";
    }
    return is_same_file(driver->l_name, system_driver) ? system_driver : driver->l_name;
}

#ifdef CAN_RUN_EARLY
// A constructor cannot make dlopen() fail, but a missing symbol does. The dynamic linker relocates
// data first, which runs check_for_driver(), and then calls, for which it looks this name up.
EXPORTED __attribute__((noipa)) void no_CUDA_driver_is_installed(void) {}

static void call_by_name(void) {
    no_CUDA_driver_is_installed();
}

__attribute__((used)) static void (*check_for_driver(void))(void) {
    const struct link_map *shim = hetsched_own_map();
    find_system_driver();
    if (shim != NULL && system_driver[0] == '\0' &&
        hetsched_loaded_as(shim, HETSCHED_MACHINE_ALIAS) == NULL &&
        hetsched_loaded_as(shim, driver_name) == NULL) {
        hetsched_hide_symbol(shim, "no_CUDA_driver_is_installed");
    }
    return call_by_name;
}

/// It is exported because the dynamic linker leaves a private IFUNC until last.
EXPORTED void hetsched_check_for_driver(void) __attribute__((ifunc("check_for_driver")));

static void (*volatile checked)(void) = hetsched_check_for_driver;

/// Keeps the two relocations from being discarded.
__attribute__((constructor)) static void refer_to_check(void) {
    checked();
}
#endif
