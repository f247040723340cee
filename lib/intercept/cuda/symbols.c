// SPDX-License-Identifier: MIT
// Takes the functions that the driver lacks out of the shim's symbol table, as the shim is loaded.
// Programs choose among versions of a function by what dlsym() finds.
//
// An IFUNC for each function would not do: dlsym() would give null with no error, on which older
// Pythons crash, and which others take for success.
//
// The work is done in one IFUNC resolver, so it comes before the relocation of whatever links the
// shim, and before any constructor. Neither libc nor a sanitizer is ready by then, so that code
// calls neither.
#include "intercept/cuda/symbols.h"

#include "intercept/cuda/early.h"

#include <dlfcn.h>
#include <link.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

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

const struct link_map *hetsched_own_map(void) {
    // Some linkers have this address relocated only after the first resolver has run.
    const struct r_debug *volatile loader = &_r_debug;
    const struct link_map *map = loader != NULL ? loader->r_map : NULL;
    while (map != NULL && map->l_ld != _DYNAMIC) {
        map = map->l_next;
    }
    return map;
}

const struct link_map *hetsched_loaded_as(const struct link_map *shim, const char *name) {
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
                add_to_scope(hetsched_loaded_as(shim, scope[i].strings + entry->d_un.d_val));
            }
        }
    }
}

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

static bool set_symbols_writable(bool writable) {
    const ElfW(Phdr) *segment = first_segment();
    const uintptr_t start = (uintptr_t)&__ehdr_start;
    const long access = PROT_READ | ((segment->p_flags & PF_X) != 0 ? PROT_EXEC : 0) |
                        (writable || (segment->p_flags & PF_W) != 0 ? PROT_WRITE : 0);
    return (uintptr_t)(own.symbols + own_count) - start <= segment->p_memsz &&
           early_syscall(SYS_mprotect, (long)start, (long)segment->p_memsz, access, 0, 0) == 0;
}

static void read_own(const struct link_map *shim) {
    read_library(shim, &own);
    own_count = count_symbols(&own);
}

/// The dynamic linker passes over a symbol whose value is zero.
void hetsched_hide_symbol(const struct link_map *shim, const char *name) {
    read_own(shim);
    const size_t index = find_in_library(&own, name);
    if (index != 0 && set_symbols_writable(true)) {
        own.symbols[index].st_value = 0;
        set_symbols_writable(false);
    }
}

static void hide_missing(const struct link_map *shim, const struct link_map *driver) {
    read_scope(shim, driver);
    read_own(shim);
    if (!set_symbols_writable(true)) {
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
    set_symbols_writable(false);
}

// machine.c replaces these three.
__attribute__((weak)) bool hetsched_has_own_gate(void) {
    return false;
}

__attribute__((weak)) const struct link_map *hetsched_early_driver(const struct link_map *shim) {
    return hetsched_loaded_as(shim, driver_alias);
}

__attribute__((weak)) void *hetsched_open_driver(void) {
    return dlopen(driver_alias, RTLD_LAZY | RTLD_NOLOAD);
}

/// For when the resolver could not find the two: in a namespace of dlmopen()'s, or if the driver
/// was already loaded under another name, or is yet to be.
static void hide_late(void) {
    void *handle = hetsched_open_driver();
    struct link_map *driver = NULL;
    struct link_map *shim = NULL;
    Dl_info unused;
    if (scope_size == 0 && handle != NULL &&
        dlinfo(handle, RTLD_DI_LINKMAP, (void *)&driver) == 0 &&
        dladdr1(&__ehdr_start, &unused, (void **)&shim, RTLD_DL_LINKMAP) != 0) {
        hide_missing(shim, driver);
    }
}

#ifdef CAN_RUN_EARLY
__attribute__((used)) static void (*hide_early(void))(void) {
    const struct link_map *shim = hetsched_own_map();
    const struct link_map *driver = shim != NULL ? hetsched_early_driver(shim) : NULL;
    if (driver != NULL) {
        hide_missing(shim, driver);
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
