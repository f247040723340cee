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
//   init DRIVER   only calls cuInit()
//   size LOADER   prints the size of its first device's memory
//   count FOLDER  prints the number of entries in that folder of /proc/self
//   refuse WHAT   has seccomp refuse "sockets" or "threads" from now on
//   sleep MS
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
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

static void print_size(void *library) {
    cl_platform_id platforms[8];
    list_platforms(library, platforms);
    cl_device_id device = NULL;
    cl_ulong size = 0;
    CL(clGetDeviceIDs)(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    CL(clGetDeviceInfo)(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof size, &size, NULL);
    printf("%lu\n", (unsigned long)size);
}

static void count_entries(const char *name) {
    char path[100];
    snprintf(path, sizeof path, "/proc/self/%s", name);
    DIR *folder = opendir(path);
    if (folder == NULL) {
        return;
    }
    int count = -2;
    while (readdir(folder) != NULL) {
        ++count;
    }
    closedir(folder);
    printf("%d\n", count);
}

static void refuse_calls(unsigned first, unsigned second) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, first, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, second, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) {
        perror("opener: seccomp");
    }
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i + 1 < argc; i += 2) {
        const char *step = argv[i];
        if (strcmp(step, "sleep") == 0) {
            usleep(atoi(argv[i + 1]) * 1000);
            continue;
        }
        if (strcmp(step, "count") == 0) {
            count_entries(argv[i + 1]);
            continue;
        }
        if (strcmp(step, "refuse") == 0) {
            const int sockets = strcmp(argv[i + 1], "sockets") == 0;
            refuse_calls(sockets ? SYS_socket : SYS_clone, sockets ? SYS_socketpair : SYS_clone3);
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
        } else if (strcmp(step, "init") == 0) {
            ((int (*)(unsigned))dlsym(library, "cuInit"))(0);
        } else if (strcmp(step, "size") == 0) {
            print_size(library);
        } else if (strcmp(step, "quit") == 0) {
            quit_in_launch(library);
        }
    }
    return 0;
}
