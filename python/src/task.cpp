// SPDX-License-Identifier: MIT
#include "module.hpp"

namespace hetsched::python {

void bind_task(nanobind::module_ & /*module*/) {}

} // namespace hetsched::python
