// SPDX-License-Identifier: MIT
// Functions that a program gets straight from its driver, and that would bypass the layer.
#pragma once

#include "intercept/opencl/driver.hpp"

#include <string_view>
#include <vector>

namespace hetsched::intercept::opencl {

/// The function of that name in the object's driver. If the object is too invalid to identify one,
/// it is what the program last looked up, so that a driver still refuses the call.
void *find_extension(cl_command_queue queue, const char *name);
void *find_extension(cl_context context, const char *name);

/// The same, with the type of the layer's function that stands in for it.
template <typename Function, typename Object>
Function *driver_extension(Function & /*like*/, Object object, const char *name) {
    return reinterpret_cast<Function *>(find_extension(object, name));
}

/// What the layer hands out in place of a driver's function.
struct StandIn {
    template <typename Function>
    StandIn(const char *its_name, Function *its_function)
        : name(its_name), function(reinterpret_cast<void *>(its_function)) {}

    std::string_view name;
    void *function;
};

std::vector<StandIn> mem_object_extensions();
std::vector<StandIn> svm_extensions();
std::vector<StandIn> transfer_extensions();

} // namespace hetsched::intercept::opencl
