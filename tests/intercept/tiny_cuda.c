// SPDX-License-Identifier: MIT
// The least CUDA driver on which the shim schedules. Unlike the double, it needs no toolkit, no C++
// runtime and no recent glibc. A launch ends at once; one of a null function ends its thread.
#include <pthread.h>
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
