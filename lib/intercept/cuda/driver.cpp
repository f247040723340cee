// SPDX-License-Identifier: MIT
#include "intercept/cuda/driver.hpp"

#include "intercept/cuda/symbols.h"

#include <dlfcn.h>

namespace hetsched::intercept::cuda {

void *real_driver() {
    return hetsched_open_driver();
}

void *driver_function(const char *name) {
    if (void *function = nullptr; hetsched_driver_symbol(name, &function)) {
        return function;
    }
    void *driver = real_driver();
    return driver != nullptr ? dlsym(driver, name) : nullptr;
}

bool Real::find() {
    void *function = driver_function(name_);
    function_.store(function, std::memory_order_relaxed);
    missing_.store(function == nullptr && hetsched_driver_map() != nullptr,
                   std::memory_order_relaxed);
    return function != nullptr;
}

void real::find_all() {
#define HETSCHED_FIND(name) name.exists();
    HETSCHED_LOCKED_CALLS(HETSCHED_FIND)
#undef HETSCHED_FIND
}

} // namespace hetsched::intercept::cuda
