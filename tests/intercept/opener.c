// SPDX-License-Identifier: MIT
// Opens libraries at run time, as Python and plugin hosts do. It takes pairs of words, in turn:
//
//   load FILE     opens it, for good
//   list LOADER   prints the names of its OpenCL platforms
//   run LOADER    runs 10 kernels on its first platform, and closes it
//   last LOADER   the same on its last platform
//   queue LOADER  makes a queue on its first platform, as OpenCL 2.0 does
//   cuda DRIVER   launches 10 kernels on tiny_cuda.c's card, and closes it
//   quit DRIVER   has a thread end inside such a launch, as one that is cancelled does
//   sleep MS
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CL(name) ((__typeof__(name) *)dlsym(library, #name))

static cl_uint list_platforms(void *library, cl_platform_id platforms[8]) {
    cl_uint count = 0;
    if (CL(clGetPlatformIDs)(8, platforms, &count) != CL_SUCCESS) {
        fputs("opener: there is no platform\n", stderr);
        exit(1);
    }
    return count;
}

static void print_platforms(void *library) {
    cl_platform_id platforms[8];
    for (cl_uint i = 0, count = list_platforms(library, platforms); i < count; ++i) {
        char name[100];
        cl_uint devices = 0;
        CL(clGetDeviceIDs)(platforms[i], CL_DEVICE_TYPE_ALL, 0, NULL, &devices);
        CL(clGetPlatformInfo)(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        puts(name);
    }
}

static void run_opencl(void *library, int last) {
    const char *source = "kernel void count(global int *n) { ++*n; }";
    const size_t items = 1;
    cl_platform_id platforms[8];
    const cl_uint count = list_platforms(library, platforms);
    cl_device_id device = NULL;
    int done = 0;
    CL(clGetDeviceIDs)(platforms[last ? count - 1 : 0], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = CL(clCreateCommandQueue)(context, device, 0, NULL);
    cl_program program = CL(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
    CL(clBuildProgram)(program, 0, NULL, NULL, NULL, NULL);
    cl_kernel kernel = CL(clCreateKernel)(program, "count", NULL);
    cl_mem buffer = CL(clCreateBuffer)(context, CL_MEM_COPY_HOST_PTR, sizeof done, &done, NULL);
    CL(clSetKernelArg)(kernel, 0, sizeof(cl_mem), (const void *)&buffer);
    for (int i = 0; i < 10; ++i) {
        CL(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
    }
    CL(clEnqueueReadBuffer)(queue, buffer, CL_TRUE, 0, sizeof done, &done, 0, NULL, NULL);
    printf("%d\n", done);
    dlclose(library);
}

static void make_queue(void *library) {
    void *(*create)(cl_context, cl_device_id, const void *, cl_int *) =
        dlsym(library, "clCreateCommandQueueWithProperties");
    cl_platform_id platforms[8];
    list_platforms(library, platforms);
    cl_device_id device = NULL;
    CL(clGetDeviceIDs)(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL);
    puts(create(context, device, NULL, NULL) != NULL ? "made" : "refused");
}

static void run_cuda(void *library) {
    int (*launch)(void *) = dlsym(library, "cuLaunch");
    int (*count)(void) = dlsym(library, "cuTinyLaunches");
    const int before = count();
    ((int (*)(unsigned))dlsym(library, "cuInit"))(0);
    for (int i = 0; i < 10; ++i) {
        launch(library);
    }
    printf("%d\n", count() - before);
    dlclose(library);
}

static void *launch_nothing(void *library) {
    ((int (*)(void *))dlsym(library, "cuLaunch"))(NULL);
    return library;
}

static void quit_in_launch(void *library) {
    pthread_t thread;
    void *result = NULL;
    pthread_create(&thread, NULL, launch_nothing, library);
    pthread_join(thread, &result);
    puts(result == NULL ? "quit" : "returned");
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i + 1 < argc; i += 2) {
        const char *step = argv[i];
        if (strcmp(step, "sleep") == 0) {
            usleep(atoi(argv[i + 1]) * 1000);
            continue;
        }
        void *library = dlopen(argv[i + 1], RTLD_NOW);
        if (library == NULL) {
            fprintf(stderr, "opener: %s\n", dlerror());
            return 1;
        }
        if (strcmp(step, "list") == 0) {
            print_platforms(library);
        } else if (strcmp(step, "run") == 0 || strcmp(step, "last") == 0) {
            run_opencl(library, strcmp(step, "last") == 0);
        } else if (strcmp(step, "queue") == 0) {
            make_queue(library);
        } else if (strcmp(step, "cuda") == 0) {
            run_cuda(library);
        } else if (strcmp(step, "quit") == 0) {
            quit_in_launch(library);
        }
    }
    return 0;
}
