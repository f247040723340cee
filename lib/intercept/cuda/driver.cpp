// SPDX-License-Identifier: MIT
#include "intercept/cuda/driver.hpp"

#include "intercept/cuda/shim_setup.hpp"

#include <dlfcn.h>

namespace hetsched::intercept::cuda {

void *real_driver() {
    return dlopen(driver_alias, RTLD_LAZY | RTLD_NOLOAD);
}

bool Real::find() {
    void *driver = real_driver();
    void *function = driver != nullptr ? dlsym(driver, name_) : nullptr;
    function_.store(function, std::memory_order_relaxed);
    missing_.store(driver != nullptr && function == nullptr, std::memory_order_relaxed);
    return function != nullptr;
}

void real::find_all() {
#define HETSCHED_FIND(name) name.exists();
    HETSCHED_LOCKED_CALLS(HETSCHED_FIND)
#undef HETSCHED_FIND
}

} // namespace hetsched::intercept::cuda
