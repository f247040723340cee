// SPDX-License-Identifier: MIT
// Takes the functions that the driver lacks out of the shim's symbol table, as the shim is loaded.
// Programs choose among versions of a function by what dlsym() finds.
//
// An IFUNC for each function would not do: dlsym() would give null with no error, on which older
// Pythons crash, and which others take for success.
//
// The work is done in one IFUNC resolver, so it comes before the relocation of whatever links the
// shim, and before any constructor. Neither libc nor a sanitizer is ready by then, so that code
// calls nothing outside this file.
#include "intercept/cuda/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): ELF has addresses as integers

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/// As in shim_setup.hpp.
static const char driver_alias[] = "libhetsched-cuda-driver.so";

struct library {
    const struct link_map *map;
    ElfW(Sym) * symbols;
    const char *strings;
    const uint32_t *gnu_hash;
    const Elf_Symndx *old_hash;
    const ElfW(Half) * versions;
    const char *soname;
};

/// Where dlsym() looks for the driver's handle: in the driver, and then in what that needs.
static struct library scope[64];
static size_t scope_size;

static struct library own;
static size_t own_count;
static bool started;

static bool same_text(const char *a, const char *b) {
    for (; *a == *b; ++a, ++b) {
        if (*a == '\0') {
            return true;
        }
    }
    return false;
}

/// glibc relocates the entries of a dynamic section in place, unless that is read-only, as the
/// vDSO's is. gVisor and Linux before 3.16 link their vDSO at a negative address.
static void *dynamic_table(const struct link_map *map, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = map->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == tag) {
            const ElfW(Addr) address = entry->d_un.d_ptr;
            const bool relocated = (int64_t)address >= (int64_t)map->l_addr;
            return (void *)(relocated ? address : address + map->l_addr);
        }
    }
    return NULL;
}

static void read_library(const struct link_map *map, struct library *library) {
    library->map = map;
    library->symbols = dynamic_table(map, DT_SYMTAB);
    library->strings = dynamic_table(map, DT_STRTAB);
    library->gnu_hash = dynamic_table(map, DT_GNU_HASH);
    library->old_hash = dynamic_table(map, DT_HASH);
    library->versions = dynamic_table(map, DT_VERSYM);
    library->soname = "";
    for (const ElfW(Dyn) *entry = map->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_SONAME) {
            library->soname = library->strings + entry->d_un.d_val;
        }
    }
}

/// A GNU hash table has four words, a Bloom filter, the buckets, and a word for each hashed symbol.
static const uint32_t *buckets_of(const uint32_t *table) {
    return table + 4 + (table[2] * (sizeof(ElfW(Addr)) / sizeof *table));
}

static bool ends_chain(const uint32_t *table, uint32_t index) {
    return (buckets_of(table)[table[0] + index - table[1]] & 1) != 0;
}

static size_t count_symbols(const struct library *library) {
    const uint32_t *table = library->gnu_hash;
    if (table == NULL) {
        return library->old_hash != NULL ? library->old_hash[1] : 0;
    }
    uint32_t last = 0;
    for (uint32_t i = 0; i < table[0]; ++i) {
        last = buckets_of(table)[i] > last ? buckets_of(table)[i] : last;
    }
    while (last != 0 && !ends_chain(table, last)) {
        ++last;
    }
    return last + 1;
}

static bool defines(const struct library *library, size_t index, const char *name) {
    const ElfW(Half) hidden_version = 0x8000;
    const ElfW(Sym) *symbol = &library->symbols[index];
    return symbol->st_shndx != SHN_UNDEF && symbol->st_value != 0 &&
           same_text(library->strings + symbol->st_name, name) &&
           (library->versions == NULL || (library->versions[index] & hidden_version) == 0);
}

/// The symbol's index, or zero.
static size_t find_in_library(const struct library *library, const char *name) {
    const uint32_t *table = library->gnu_hash;
    if (table == NULL) {
        size_t index = count_symbols(library);
        while (index != 0 && !defines(library, --index, name)) {
        }
        return index;
    }
    uint32_t hash = 5381;
    for (const char *letter = name; *letter != '\0'; ++letter) {
        hash = (hash * 33) + (unsigned char)*letter;
    }
    uint32_t index = buckets_of(table)[hash % table[0]];
    while (index != 0 && !defines(library, index, name)) {
        index = ends_chain(table, index) ? 0 : index + 1;
    }
    return index;
}

bool hetsched_driver_symbol(const char *name, void **function) {
    *function = NULL;
    for (size_t i = 0; i < scope_size; ++i) {
        const size_t index = find_in_library(&scope[i], name);
        if (index != 0) {
            const ElfW(Sym) *symbol = &scope[i].symbols[index];
            *function = (void *)(scope[i].map->l_addr + symbol->st_value);
            return ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC;
        }
    }
    return scope_size != 0;
}

bool hetsched_is_exported(const void *hook) {
    for (size_t i = 0; i < own_count; ++i) {
        if (own.map->l_addr + own.symbols[i].st_value == (uintptr_t)hook) {
            return true;
        }
    }
    return own_count == 0;
}

const struct link_map *hetsched_driver_map(void) {
    return scope_size != 0 ? scope[0].map : NULL;
}

/// The library that was loaded for this name, beside the shim; null if it goes by another.
static const struct link_map *loaded_as(const struct link_map *shim, const char *name) {
    const struct link_map *map = shim;
    while (map->l_prev != NULL) {
        map = map->l_prev;
    }
    for (; map != NULL; map = map->l_next) {
        const char *file = map->l_name;
        for (const char *letter = file; *letter != '\0'; ++letter) {
            file = *letter == '/' ? letter + 1 : file;
        }
        struct library library;
        read_library(map, &library);
        if (map != shim && (same_text(file, name) || same_text(map->l_name, name) ||
                            same_text(library.soname, name))) {
            return map;
        }
    }
    return NULL;
}

static void add_to_scope(const struct link_map *map) {
    for (size_t i = 0; i < scope_size; ++i) {
        if (scope[i].map == map) {
            return;
        }
    }
    if (map != NULL && scope_size < sizeof scope / sizeof *scope) {
        read_library(map, &scope[scope_size++]);
    }
}

static void read_scope(const struct link_map *shim, const struct link_map *driver) {
    add_to_scope(driver);
    for (size_t i = 0; i < scope_size; ++i) {
        for (const ElfW(Dyn) *entry = scope[i].map->l_ld; entry->d_tag != DT_NULL; ++entry) {
            if (entry->d_tag == DT_NEEDED) {
                add_to_scope(loaded_as(shim, scope[i].strings + entry->d_un.d_val));
            }
        }
    }
}

#if defined(__x86_64__) && defined(__LP64__)
#define CAN_HIDE_EARLY
static bool protect(uintptr_t start, size_t size, long access) {
    long result = SYS_mprotect;
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(start), "S"(size), "d"(access)
                     : "rcx", "r11", "memory");
    return result == 0;
}
#elif defined(__aarch64__) && defined(__LP64__)
#define CAN_HIDE_EARLY
static bool protect(uintptr_t start, size_t size, long access) {
    register uintptr_t x0 __asm__("x0") = start;
    register size_t x1 __asm__("x1") = size;
    register long x2 __asm__("x2") = access;
    register long x8 __asm__("x8") = SYS_mprotect;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
    return x0 == 0;
}
#else
static bool protect(uintptr_t start, size_t size, long access) {
    return mprotect((void *)start, size, (int)access) == 0;
}
#endif

/// The segment that begins with the ELF header. It has the symbol table, and no code if the linker
/// heeds `-z separate-code`.
static const ElfW(Phdr) * first_segment(void) {
    const ElfW(Phdr) *segment =
        (const ElfW(Phdr) *)((uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
    while (segment->p_type != PT_LOAD) {
        ++segment;
    }
    return segment;
}

/// The dynamic linker passes over a symbol whose value is zero.
static void hide_missing(const struct link_map *shim, const struct link_map *driver) {
    read_scope(shim, driver);
    read_library(shim, &own);
    own_count = count_symbols(&own);
    const ElfW(Phdr) *segment = first_segment();
    const uintptr_t start = (uintptr_t)&__ehdr_start;
    const long access = PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0) |
                        ((segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0);
    if ((uintptr_t)(own.symbols + own_count) - start > segment->p_memsz ||
        !protect(start, segment->p_memsz, access | PROT_WRITE)) {
        return;
    }
    for (ElfW(Sym) *symbol = own.symbols; symbol < own.symbols + own_count; ++symbol) {
        const char *name = own.strings + symbol->st_name;
        void *function = NULL;
        if (name[0] == 'c' && name[1] == 'u' && hetsched_driver_symbol(name, &function) &&
            function == NULL) {
            symbol->st_value = 0;
        }
    }
    protect(start, segment->p_memsz, access);
}

/// For when the resolver could not find the two: in a namespace of dlmopen()'s, or if the driver
/// was already loaded under another name.
static void hide_late(void) {
    void *handle = scope_size == 0 ? dlopen(driver_alias, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    struct link_map *driver = NULL;
    struct link_map *shim = NULL;
    Dl_info unused;
    if (handle != NULL && dlinfo(handle, RTLD_DI_LINKMAP, (void *)&driver) == 0 &&
        dladdr1(&__ehdr_start, &unused, (void **)&shim, RTLD_DL_LINKMAP) != 0) {
        hide_missing(shim, driver);
    }
}

#ifdef CAN_HIDE_EARLY
__attribute__((used)) static void (*hide_early(void))(void) {
    for (const struct link_map *map = _r_debug.r_map; map != NULL; map = map->l_next) {
        const struct link_map *driver = map->l_ld == _DYNAMIC ? loaded_as(map, driver_alias) : NULL;
        if (driver != NULL) {
            hide_missing(map, driver);
        }
    }
    return hide_late;
}

void hetsched_hide_missing(void) __attribute__((ifunc("hide_early"), visibility("hidden")));

/// It is an IFUNC so that the shim sees who looks it up.
__attribute__((used)) static int (*find_export_table(void))(const void **, const void *) {
    if (started) {
        hetsched_export_table_looked_up();
    }
    return hetsched_get_export_table;
}

int cuGetExportTable(const void **table, const void *id)
    __attribute__((ifunc("find_export_table"), visibility("default")));
#else
#define hetsched_hide_missing hide_late
#endif

__attribute__((constructor(101))) static void start(void) {
    hetsched_hide_missing();
    started = true;
}

// NOLINTEND(performance-no-int-to-ptr)
