// SPDX-License-Identifier: MIT
#include "devices/opencl_loader.hpp"

#include "devices/symbols.hpp"

#include <dlfcn.h>

#include <optional>

namespace hetsched::detail {
namespace {

std::optional<OpenCl> load_opencl() {
    // Never closed: drivers have threads of their own.
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        return std::nullopt;
    }
    OpenCl functions;
    bool complete = true;
#define HETSCHED_FIND(name) complete = complete && find_symbol(library, #name, functions.name);
    HETSCHED_OPENCL_FUNCTIONS(HETSCHED_FIND)
#undef HETSCHED_FIND
    find_symbol(library, "clGetProgramInfo", functions.clGetProgramInfo);
    find_symbol(library, "clReleaseContext", functions.clReleaseContext);
    return complete ? std::optional(functions) : std::nullopt;
}

} // namespace

const OpenCl *opencl_loader() {
    static const std::optional<OpenCl> functions = load_opencl();
    return functions ? &*functions : nullptr;
}

} // namespace hetsched::detail
