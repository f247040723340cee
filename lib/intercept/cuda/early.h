// SPDX-License-Identifier: MIT
// For code that runs while the shim is being relocated, when libc is not ready.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(hidden)

/// The result is negative for an error.
static inline long early_syscall(long number, long a, long b, long c, long d, long e) {
#if defined(__x86_64__) && defined(__LP64__)
#define CAN_RUN_EARLY
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__) && defined(__LP64__)
#define CAN_RUN_EARLY
    register long x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d;
    register long x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = 0;
    register long x8 __asm__("x8") = number;
    __asm__ volatile("svc 0"
                     : "+r"(x0)
                     : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
                     : "memory");
    return x0;
#else
    return syscall(number, a, b, c, d, e, 0L);
#endif
}

/// Null in a namespace of dlmopen()'s.
const struct link_map *hetsched_own_map(void);

/// The library that was loaded for this name, beside the shim; null if it goes by another.
const struct link_map *hetsched_loaded_as(const struct link_map *shim, const char *name);

/// Takes one of the shim's exports out of its symbol table.
void hetsched_hide_symbol(const struct link_map *shim, const char *name);

/// The driver, or null if only hetsched_open_driver() can find it.
const struct link_map *hetsched_early_driver(const struct link_map *shim);

#pragma GCC visibility pop
