// SPDX-License-Identifier: MIT
#include "module.hpp"

namespace hetsched::python {

void bind_state(nanobind::module_ & /*module*/) {}

} // namespace hetsched::python
