// SPDX-License-Identifier: MIT
// Usage: enable-both list|allocate
//
// A program with a CUDA context that lists OpenCL's devices, or also makes a buffer there. NVML
// then shows 180 MiB that the shim has not seen, as it would for NVIDIA's OpenCL buffers. It prints
// whether CUDA gives it as much again.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL(result, library, name, ...) ((result(*)())dlsym(library, name))(__VA_ARGS__)

static const size_t size = 180UL << 20;

static void require(bool condition, const char *otherwise) {
    if (!condition) {
        puts(otherwise);
        exit(1);
    }
}

static void use_opencl(bool allocate) {
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    void *platform = NULL;
    void *device = NULL;
    require(loader != NULL && CALL(int, loader, "clGetPlatformIDs", 1, &platform, NULL) == 0 &&
                CALL(int, loader, "clGetDeviceIDs", platform, 0xffffffffUL, 1, &device, NULL) == 0,
            "no OpenCL");
    if (allocate) {
        void *context = CALL(void *, loader, "clCreateContext", NULL, 1, &device, NULL, NULL, NULL);
        require(CALL(void *, loader, "clCreateBuffer", context, 1UL, 4096UL, NULL, NULL) != NULL,
                "no buffer");
    }
}

int main(int argc, char **argv) {
    void *shim = dlopen("libcuda.so.1", RTLD_NOW);
    void *driver = dlopen("libcuda.so-hetsched", RTLD_NOW | RTLD_NOLOAD);
    void *context = NULL;
    void *address = NULL;
    require(argc == 2 && shim != NULL && driver != NULL && CALL(int, shim, "cuInit", 0) == 0 &&
                CALL(int, shim, "cuDevicePrimaryCtxRetain", &context, 0) == 0 &&
                CALL(int, shim, "cuCtxSetCurrent", context) == 0,
            "no context");
    use_opencl(strcmp(argv[1], "allocate") == 0);
    require(CALL(int, driver, "cuMemAlloc_v2", &address, size) == 0, "no memory");
    // A limit that refuses something has the process measured first.
    require(CALL(int, shim, "cuMemAlloc_v2", &address, 2 * size) != 0, "no limit");
    puts(CALL(int, shim, "cuMemAlloc_v2", &address, size) == 0 ? "allocated" : "refused");
    return 0;
}
