// SPDX-License-Identifier: MIT
#include "hetsched-ctl/start_up/direct_scan.hpp"

#include "intercept/cuda/machine.h"
#include "intercept/cuda/shim_setup.hpp"
#include "intercept/environment.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace hetsched::ctl {
namespace {

void remove_machine_layer(const char *variable) {
    const char *before = getenv(variable);
    std::istringstream entries(before != nullptr ? before : "");
    std::string others;
    for (std::string entry; std::getline(entries, entry, ':');) {
        if (!entry.starts_with(HETSCHED_LOADER_FOLDER)) {
            others += (others.empty() ? "" : ":") + entry;
        }
    }
    if (others.empty()) {
        unsetenv(variable);
    } else {
        setenv(variable, others.c_str(), 1);
    }
}

} // namespace

detail::MachineScan scan_drivers_directly() {
    if (access(HETSCHED_LOADER_FOLDER, F_OK) == 0) {
        for (const char *variable : intercept::layer_variables) {
            remove_machine_layer(variable);
        }
        // Once it is loaded, its soname leads to it.
        if (const std::string driver = intercept::cuda::find_driver(); !driver.empty()) {
            dlopen(driver.c_str(), RTLD_NOW | RTLD_LOCAL);
        }
    }
    return detail::scan_machine();
}

} // namespace hetsched::ctl
