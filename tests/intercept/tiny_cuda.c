// SPDX-License-Identifier: MIT
// The least CUDA driver on which the shim schedules. Unlike the double, it needs no toolkit, no C++
// runtime and no recent glibc. A launch ends at once; one of a null function ends its thread.
#include "tiny_cuda.h"

#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static int launches;

static void *wait_for_ever(void *none) {
    pause();
    return none;
}

/// A real driver starts a thread here too.
int cuInit(unsigned flags) {
    pthread_t thread;
    return flags == 0 ? pthread_create(&thread, NULL, wait_for_ever, NULL) : 1;
}

int cuDriverGetVersion(int *version) {
    *version = 13000;
    return 0;
}

int cuCtxGetCurrent(void **context) {
    *context = &launches;
    return 0;
}

int cuCtxGetDevice(int *device) {
    *device = 0;
    return 0;
}

int cuLaunch(void *function) {
    if (function == NULL) {
        pthread_exit(NULL);
    }
    ++launches;
    return 0;
}

/// The shim does not know this one.
int cuTinyLaunches(void) {
    return launches;
}

// The rest has the awkward signatures, for entry_subject.cpp.

int cuTexRefSetMipmapLevelClamp(float *sum, float least, float most) {
    *sum = least + (10 * most);
    return 0;
}

int cuOccupancyMaxPotentialBlockSize(int (*callback)(void)) {
    return callback() + 1;
}

int cuTensorMapEncodeTiled(struct tiny_handle handle, long a, long b, long c, long d, long e,
                           long f, long g, long h, long i, long j) {
    long sum = a + (2 * b) + (3 * c) + (4 * d) + (5 * e) + (6 * f) + (7 * g) + (8 * h) + (9 * i) +
               (10 * j);
    for (int word = 0; word < TINY_HANDLE_WORDS; ++word) {
        sum += handle.words[word] * (word + 1);
    }
    return (int)sum;
}

static double future(int count, ...) {
    va_list values;
    va_start(values, count);
    double sum = 0;
    for (int i = 1; i <= count; ++i) {
        sum += i * va_arg(values, double);
    }
    va_end(values);
    return sum;
}

/// For cuTinyAddress it gives another address for each version, which must not be called.
int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
    (void)flags;
    *function = strcmp(name, "cuTinyFuture") == 0             ? (void *)future
                : strcmp(name, "cuTinyAddress") == 0          ? (char *)future + version
                : strcmp(name, "cuTensorMapEncodeTiled") == 0 ? (void *)cuTensorMapEncodeTiled
                : strcmp(name, "cuCtxGetDevice") == 0         ? (void *)cuCtxGetDevice
                                                              : NULL;
    return *function != NULL ? 0 : 500;
}
