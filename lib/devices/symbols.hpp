// SPDX-License-Identifier: MIT
// Looks functions up in a vendor's library.
#pragma once

#include <dlfcn.h>

namespace hetsched::detail {

template <typename Function> bool find_symbol(void *library, const char *name, Function &function) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
}

} // namespace hetsched::detail
