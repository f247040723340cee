// SPDX-License-Identifier: MIT
// The least OpenCL driver on which opener.c runs. Unlike PoCL, it needs no recent glibc, and its
// table is read-only. One object serves as every handle, and each launch adds one to its buffer.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>

#include <string.h>

// NOLINTBEGIN(misc-unused-parameters): OpenCL's signatures
#pragma GCC diagnostic ignored "-Wunused-parameter"

static const cl_icd_dispatch table;
static const cl_icd_dispatch *object = &table;
static void *const handle = (void *)&object;
static int buffer;

static cl_int answer(const void *value, size_t bytes, size_t room, void *out, size_t *size) {
    if (out != NULL) {
        memset(out, 0, room);
        memcpy(out, value, bytes < room ? bytes : room);
    }
    if (size != NULL) {
        *size = bytes;
    }
    return CL_SUCCESS;
}

static cl_int get_info(void *of, cl_uint what, size_t room, void *out, size_t *size) {
    const cl_ulong one = 1;
    const cl_ulong zero = 0;
    switch (what) {
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_ICD_SUFFIX_KHR:
        return answer("Tiny", sizeof "Tiny", room, out, size);
    case CL_PLATFORM_VERSION:
        return answer("OpenCL 1.2", sizeof "OpenCL 1.2", room, out, size);
    case CL_PLATFORM_EXTENSIONS:
        return answer("cl_khr_icd", sizeof "cl_khr_icd", room, out, size);
    case CL_DEVICE_PLATFORM:
    case CL_QUEUE_DEVICE:
        return answer((const void *)&handle, sizeof handle, room, out, size);
    case CL_DEVICE_AVAILABLE:
        return answer(&one, sizeof one, room, out, size);
    default:
        return answer(&zero, sizeof zero, room, out, size);
    }
}

static cl_int list(cl_uint room, void **handles, cl_uint *count) {
    if (handles != NULL) {
        handles[0] = handle;
    }
    if (count != NULL) {
        *count = 1;
    }
    return CL_SUCCESS;
}

static cl_int list_devices(void *of, cl_ulong type, cl_uint room, void **handles, cl_uint *count) {
    return list(room, handles, count);
}

static void *create(void) {
    buffer = 0;
    return handle;
}

static cl_int succeed(void) {
    return CL_SUCCESS;
}

static cl_int refuse(void) {
    return CL_INVALID_OPERATION;
}

static cl_int launch(void *queue, void *kernel, cl_uint dimensions, void *offset, void *global,
                     void *local, cl_uint count, void *waits, void **event) {
    ++buffer;
    return list(1, event, NULL);
}

static cl_int read_buffer(void *queue, void *from, cl_bool block, size_t offset, size_t size,
                          void *out) {
    return answer(&buffer, sizeof buffer, size, out, NULL);
}

__attribute__((visibility("default"))) void *clGetExtensionFunctionAddress(const char *name) {
    if (strcmp(name, "clIcdGetPlatformIDsKHR") == 0) {
        return list;
    }
    return strcmp(name, "clGetPlatformInfo") == 0 ? get_info : NULL;
}

static const cl_icd_dispatch table = {
    .clGetPlatformInfo = (void *)get_info,
    .clGetDeviceIDs = (void *)list_devices,
    .clGetDeviceInfo = (void *)get_info,
    .clCreateContext = (void *)create,
    .clCreateCommandQueue = (void *)create,
    .clCreateCommandQueueWithProperties = (void *)create,
    .clGetCommandQueueInfo = (void *)get_info,
    .clCreateBuffer = (void *)create,
    .clCreateProgramWithSource = (void *)create,
    .clBuildProgram = (void *)succeed,
    .clCreateKernel = (void *)create,
    .clSetKernelArg = (void *)succeed,
    .clGetKernelInfo = (void *)get_info,
    .clGetEventInfo = (void *)get_info,
    .clReleaseEvent = (void *)succeed,
    .clFlush = (void *)succeed,
    .clFinish = (void *)succeed,
    .clEnqueueReadBuffer = (void *)read_buffer,
    .clEnqueueNDRangeKernel = (void *)launch,
    .clSetEventCallback = (void *)refuse,
};
// NOLINTEND(misc-unused-parameters)
