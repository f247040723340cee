// SPDX-License-Identifier: MIT
// The functions of tiny_cuda.c that have awkward signatures. They borrow only the real ones' names.
#pragma once

#include <stdint.h> // NOLINT(modernize-deprecated-headers)

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum { TINY_HANDLE_WORDS = 100 };

struct tiny_handle {
    long words[TINY_HANDLE_WORDS];
};

int cuTexRefSetMipmapLevelClamp(float *sum, float least, float most);
int cuOccupancyMaxPotentialBlockSize(int (*callback)(void));
int cuTensorMapEncodeTiled(struct tiny_handle handle, long a, long b, long c, long d, long e,
                           long f, long g, long h, long i, long j);
int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
