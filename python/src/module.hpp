// SPDX-License-Identifier: MIT
// The parts of the extension hetsched._core. A hetsched::Error that leaves one of their functions
// reaches Python as hetsched.Error.
#pragma once

#include <nanobind/nanobind.h>

namespace hetsched::python {

void bind_acquire(nanobind::module_ &module);
void bind_plan(nanobind::module_ &module);
void bind_status(nanobind::module_ &module);
void bind_task(nanobind::module_ &module);

} // namespace hetsched::python
