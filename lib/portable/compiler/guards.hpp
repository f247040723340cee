// SPDX-License-Identifier: MIT
// Two idioms keep a compiler from vectorising across work-items: a test such as `if (i < n)`, and
// a loop up to `n`, which might not run at all. Most work-items are far from either case.
#pragma once

#include "tree.hpp"

#include <set>

namespace hetsched::clc {

/// What is known of the work-items that have `hs_item.plain` set.
struct Guards {
    std::set<const Expression *> tests; ///< each `<` is true for them, and each `>=` false
    std::string assumptions;            ///< statements for the top of the kernel
    std::string limits;                 ///< the arguments for hs_loops() that say which they are
};

inline bool holds_ids(const Expression &e) {
    return e.type->kind == Type::integer && e.type->bytes >= 4;
}

Guards find_guards(const Function &kernel);

} // namespace hetsched::clc
