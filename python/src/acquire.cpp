// SPDX-License-Identifier: MIT
#include "module.hpp"

namespace hetsched::python {

void bind_acquire(nanobind::module_ & /*module*/) {}

} // namespace hetsched::python
