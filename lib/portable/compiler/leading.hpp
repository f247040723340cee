// SPDX-License-Identifier: MIT
// Between barriers, a test such as `if (me < stride)` often leaves all but a row's leading
// work-items idle. Where the path from one barrier to the next is the same for a whole group, it
// can be followed once to find those items. The loop over them then has no test, and the compiler
// drops the loop over the rest if they do nothing.
#pragma once

#include "writer.hpp"

namespace hetsched::clc {

/// The variables whose values are known without running any work-item.
struct KnownVariables {
    std::set<const Variable *> recomputed; ///< they follow from ids and arguments
    std::set<const Variable *> uniform;    ///< all items of a group agree on them
};

/// A kernel reduced to its barriers, the control flow around them, and its tests of ids.
struct Outline {
    std::set<const Expression *> tests; ///< for Rewrites::guards
    std::string statements;             ///< they pass each test to `hs_leading`
};

/// `writer` names the variables, and `barriers` has the text that replaces each barrier.
Outline outline(const Function &kernel, const KnownVariables &known, Writer &writer,
                const std::map<const Statement *, std::string> &barriers);

} // namespace hetsched::clc
