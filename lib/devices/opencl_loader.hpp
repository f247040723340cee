// SPDX-License-Identifier: MIT
// The OpenCL ICD loader, opened at run time.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <string>
#include <vector>

namespace hetsched::detail {

#define HETSCHED_OPENCL_FUNCTIONS(X)                                                               \
    X(clBuildProgram)                                                                              \
    X(clCreateBuffer)                                                                              \
    X(clCreateCommandQueue)                                                                        \
    X(clCreateContext)                                                                             \
    X(clCreateKernel)                                                                              \
    X(clCreateProgramWithBinary)                                                                   \
    X(clCreateProgramWithSource)                                                                   \
    X(clEnqueueNDRangeKernel)                                                                      \
    X(clEnqueueReadBuffer)                                                                         \
    X(clEnqueueWriteBuffer)                                                                        \
    X(clFinish)                                                                                    \
    X(clGetDeviceIDs)                                                                              \
    X(clGetDeviceInfo)                                                                             \
    X(clGetKernelInfo)                                                                             \
    X(clGetPlatformIDs)                                                                            \
    X(clGetPlatformInfo)                                                                           \
    X(clGetProgramBuildInfo)                                                                       \
    X(clReleaseCommandQueue)                                                                       \
    X(clReleaseKernel)                                                                             \
    X(clReleaseMemObject)                                                                          \
    X(clReleaseProgram)                                                                            \
    X(clRetainCommandQueue)                                                                        \
    X(clSetKernelArg)

/// The OpenCL functions that we call.
struct OpenCl {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define HETSCHED_DECLARE(name) decltype(&::name) name = nullptr;
    HETSCHED_OPENCL_FUNCTIONS(HETSCHED_DECLARE)
    // These two only save memory and time, and may be null.
    HETSCHED_DECLARE(clGetProgramInfo)
    HETSCHED_DECLARE(clReleaseContext)
#undef HETSCHED_DECLARE
};

/// Null if libOpenCL.so.1 is missing, or older than OpenCL 1.2. Thread-safe.
const OpenCl *opencl_loader();

/// Reads a fixed-size answer with a clGet*Info function. If that fails, it leaves `value` alone and
/// returns false.
template <typename Query, typename Object, typename T>
bool query_value(Query query, Object object, cl_uint what, T &value) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): some answers are handles
    return query(object, what, sizeof(T), &value, nullptr) == CL_SUCCESS;
}

template <typename T> bool device_info(cl_device_id device, cl_device_info what, T &value) {
    return query_value(opencl_loader()->clGetDeviceInfo, device, what, value);
}

/// The answer of clGetPlatformIDs or clGetDeviceIDs.
template <typename T, typename Query, typename... Args>
std::vector<T> query_list(Query query, Args... args) {
    cl_uint count = 0;
    if (query(args..., 0, nullptr, &count) != CL_SUCCESS || count == 0) {
        return {};
    }
    std::vector<T> list(count);
    if (query(args..., count, list.data(), nullptr) != CL_SUCCESS) {
        return {};
    }
    return list;
}

/// The answer of a clGet*Info function that gives text; empty if it fails.
template <typename Query, typename... Args> std::string query_text(Query query, Args... args) {
    std::size_t size = 0;
    if (query(args..., 0, nullptr, &size) != CL_SUCCESS) {
        return {};
    }
    std::string answer(size, '\0');
    if (query(args..., size, answer.data(), nullptr) != CL_SUCCESS) {
        return {};
    }
    return answer.substr(0, answer.find('\0'));
}

} // namespace hetsched::detail
