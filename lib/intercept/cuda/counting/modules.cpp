// SPDX-License-Identifier: MIT
// Code, which takes card memory when it is loaded or, with lazy loading, when it is first looked
// up; and managed variables, which the shim sees when the program asks for their addresses. CUDA's
// runtime does so for each one as it loads the module.
#include "intercept/cuda/context.hpp"
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/counting/room.hpp"

namespace hetsched::intercept::cuda {
namespace {

template <typename... Args> Result load_code(Real &real, Args... args) {
    return with_some_room([&] { return real(args...); });
}

template <typename... Args> Result look_up_code(Real &real, Args... args) {
    return retry_with_room([&] { return real(args...); });
}

bool is_managed(Address address) {
    constexpr int is_managed_attribute = 8;
    const RelaxedCaptureMode relaxed;
    unsigned managed = 0;
    return HETSCHED_REAL(cuPointerGetAttribute)(static_cast<void *>(&managed), is_managed_attribute,
                                                address) == success &&
           managed != 0;
}

/// A library belongs to no context.
Result find_variable(Real &real, Key::Kind kind, Address *address, std::size_t *size, void *code,
                     const char *name) {
    return retry_with_room([&] {
        const Result result = real(address, size, code, name);
        if (result == success && address != nullptr && is_managed(*address)) {
            holdings::obstruct({kind, code}, HETSCHED_OBSTACLE_MANAGED,
                               kind == Key::module ? Place::current() : Place{});
        }
        return result;
    });
}

} // namespace

Result cuModuleLoad(void **module, const char *path) {
    return load_code(HETSCHED_REAL(cuModuleLoad), module, path);
}

Result cuModuleLoadData(void **module, const void *image) {
    return load_code(HETSCHED_REAL(cuModuleLoadData), module, image);
}

Result cuModuleLoadDataEx(void **module, const void *image, unsigned count, void *options,
                          void **values) {
    return load_code(HETSCHED_REAL(cuModuleLoadDataEx), module, image, count, options, values);
}

Result cuModuleLoadFatBinary(void **module, const void *image) {
    return load_code(HETSCHED_REAL(cuModuleLoadFatBinary), module, image);
}

Result cuLibraryLoadData(void **library, const void *image, void *jit_options, void **jit_values,
                         unsigned jit_count, void *options, void **values, unsigned count) {
    return load_code(HETSCHED_REAL(cuLibraryLoadData), library, image, jit_options, jit_values,
                     jit_count, options, values, count);
}

Result cuLibraryLoadFromFile(void **library, const char *path, void *jit_options, void **jit_values,
                             unsigned jit_count, void *options, void **values, unsigned count) {
    return load_code(HETSCHED_REAL(cuLibraryLoadFromFile), library, path, jit_options, jit_values,
                     jit_count, options, values, count);
}

/// A larger stack or heap for kernels is taken at once.
Result cuCtxSetLimit(int limit, std::size_t value) {
    return load_code(HETSCHED_REAL(cuCtxSetLimit), limit, value);
}

Result cuModuleGetFunction(void **function, void *module, const char *name) {
    return look_up_code(HETSCHED_REAL(cuModuleGetFunction), function, module, name);
}

Result cuLibraryGetModule(void **module, void *library) {
    return look_up_code(HETSCHED_REAL(cuLibraryGetModule), module, library);
}

Result cuKernelGetFunction(void **function, void *kernel) {
    return look_up_code(HETSCHED_REAL(cuKernelGetFunction), function, kernel);
}

Result cuFuncLoad(void *function) {
    return look_up_code(HETSCHED_REAL(cuFuncLoad), function);
}

Result cuModuleGetGlobal_v2(Address *address, std::size_t *size, void *module, const char *name) {
    return find_variable(HETSCHED_REAL(cuModuleGetGlobal_v2), Key::module, address, size, module,
                         name);
}

Result cuLibraryGetGlobal(Address *address, std::size_t *size, void *library, const char *name) {
    return find_variable(HETSCHED_REAL(cuLibraryGetGlobal), Key::library, address, size, library,
                         name);
}

Result cuLibraryGetManaged(Address *address, std::size_t *size, void *library, const char *name) {
    return retry_with_room([&] {
        const Result result = HETSCHED_REAL(cuLibraryGetManaged)(address, size, library, name);
        if (result == success) {
            holdings::obstruct({Key::library, library}, HETSCHED_OBSTACLE_MANAGED);
        }
        return result;
    });
}

Result cuModuleUnload(void *module) {
    return holdings::destroy({Key::module, module}, HETSCHED_REAL(cuModuleUnload), module);
}

Result cuLibraryUnload(void *library) {
    return holdings::destroy({Key::library, library}, HETSCHED_REAL(cuLibraryUnload), library);
}

} // namespace hetsched::intercept::cuda
