// SPDX-License-Identifier: MIT
// Decides where the variables of a kernel live once it is divided into regions.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

/// Where a variable lives.
enum class Storage {
    scratch,    ///< its value crosses no barrier
    recomputed, ///< it follows from ids and arguments; the compiler can then see unit strides
    derived,    ///< the same, but it follows from loops' counters too
    uniform,    ///< all items of a group agree on it, as on the counter of a loop with a barrier
    frame,      ///< each item has its own copy, in an array
};

/// `kernel` is an `inlined` copy. A variable or a parameter that is left out stays where it is.
std::map<const Variable *, Storage> choose_storage(const Function &kernel);

} // namespace hetsched::clc
