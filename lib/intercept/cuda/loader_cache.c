// SPDX-License-Identifier: MIT
// Reads ld.so.cache and the libraries that it names, for the shim while it is being relocated and
// for `hetsched-ctl enable`.
#include "intercept/cuda/machine.h"

#include <link.h>

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

const char *const hetsched_default_folders[] = {
#ifdef HETSCHED_MULTIARCH
    "/lib/" HETSCHED_MULTIARCH, "/usr/lib/" HETSCHED_MULTIARCH, "/lib", "/usr/lib",
#elif defined(__LP64__)
    "/lib64", "/usr/lib64",
#else
    "/lib", "/usr/lib",
#endif
    NULL};

/// Before glibc 2.32, a table in the old format comes first.
enum {
    old_count_offset = 12,
    old_header_size = 16,
    old_entry_size = 12,
    count_offset = 20,
    header_size = 48,
    entry_size = 24,
    name_offset = 4,
    path_offset = 8,
};

static bool has_bytes(struct hetsched_file_view file, uint64_t offset, const char *bytes,
                      size_t count) {
    for (size_t i = 0; i < count; ++i) {
        if (offset + i >= file.size || file.bytes[offset + i] != bytes[i]) {
            return false;
        }
    }
    return true;
}

static uint64_t word_at(struct hetsched_file_view file, uint64_t offset) {
    uint32_t word = 0;
    for (size_t i = 0; i < sizeof word && offset + sizeof word <= file.size; ++i) {
        ((char *)&word)[i] = file.bytes[offset + i];
    }
    return word;
}

static const char *text_at(struct hetsched_file_view file, uint64_t offset) {
    for (uint64_t end = offset; end < file.size; ++end) {
        if (file.bytes[end] == '\0') {
            return file.bytes + offset;
        }
    }
    return NULL;
}

const char *hetsched_next_cached(struct hetsched_file_view cache, const char *name,
                                 uint32_t *next) {
    static const char old_magic[] = "ld.so-1.7.0";
    static const char magic[] = "glibc-ld.so.cache1.1";
    uint64_t start = 0;
    if (has_bytes(cache, 0, old_magic, sizeof old_magic - 1)) {
        start = (old_header_size + (word_at(cache, old_count_offset) * old_entry_size) + 7) / 8 * 8;
    }
    if (!has_bytes(cache, start, magic, sizeof magic - 1)) {
        return NULL;
    }
    size_t name_size = 0;
    while (name != NULL && name[name_size++] != '\0') {
    }
    for (const uint64_t count = word_at(cache, start + count_offset); *next < count;) {
        const uint64_t entry = start + header_size + ((uint64_t)(*next)++ * entry_size);
        if (entry + entry_size > cache.size) {
            break;
        }
        if (has_bytes(cache, start + word_at(cache, entry + name_offset), name, name_size)) {
            return text_at(cache, start + word_at(cache, entry + path_offset));
        }
    }
    return NULL;
}

bool hetsched_is_native(struct hetsched_file_view file) {
    const char *own = (const char *)&__ehdr_start;
    const size_t machine = offsetof(ElfW(Ehdr), e_machine);
    return has_bytes(file, 0, own, EI_DATA + 1) &&
           has_bytes(file, machine, own + machine, sizeof __ehdr_start.e_machine);
}

bool hetsched_is_shim(struct hetsched_file_view file) {
    static const char alias[] = "libhetsched-cuda-driver.so";
    for (size_t at = 0; at < file.size && at < HETSCHED_NAMES_SIZE; ++at) {
        if (has_bytes(file, at, alias, sizeof alias) ||
            has_bytes(file, at, HETSCHED_MACHINE_ALIAS, sizeof HETSCHED_MACHINE_ALIAS)) {
            return true;
        }
    }
    return false;
}
