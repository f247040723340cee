// SPDX-License-Identifier: MIT
// Integer arithmetic gives the same values on every unit, even where OpenCL C leaves them open.
//
// A division that would trap divides by 1 instead. Signed arithmetic wraps, so that no compiler can
// reason from the absence of overflow. The exceptions are indexes, where an overflow is out of
// bounds anyway, and loop counters that move towards their bounds: a compiler vectorises only if it
// knows that those do not wrap.
#pragma once

#include "tree.hpp"

namespace hetsched::clc {

/// Sets Expression::stays_in_range on the exceptions.
void find_indexes(Tree &tree);

/// Whether this scalar operation or assignment has to be done in an unsigned type.
bool must_wrap(const Expression &e);

/// Whether it converts to 32 bits an index such as `get_global_id(0) + 1`, which is a size_t only
/// because ids are. It is computed in int, since the conversion could wrap.
bool is_narrowed_index(const Expression &e);

/// Whether this Expression::index has a uint subscript whose operands count as ints. Local memory
/// is so small that both reach the same element.
bool has_narrowed_subscript(const Expression &e);

/// Within those two, whether this part is computed with signs too, and not just converted.
bool is_narrowed_operation(const Expression &e);

/// Whether it is a division or a remainder of integers whose divisor may be 0 or -1.
bool may_trap(const Expression &e);

} // namespace hetsched::clc
