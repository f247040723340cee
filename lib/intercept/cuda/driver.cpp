// SPDX-License-Identifier: MIT
#include "intercept/cuda/driver.hpp"

#include "intercept/cuda/shim_setup.hpp"

#include <dlfcn.h>

namespace hetsched::intercept::cuda {

void *real_driver() {
    return dlopen(driver_alias, RTLD_LAZY | RTLD_NOLOAD);
}

void *Real::find() {
    void *driver = real_driver();
    void *function = driver != nullptr ? dlsym(driver, name_) : nullptr;
    function_.store(function, std::memory_order_relaxed);
    return function;
}

} // namespace hetsched::intercept::cuda
