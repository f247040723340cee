// SPDX-License-Identifier: MIT
// The text of `hetsched-ctl status --json`, for _status.py.
#include "control/status/status.hpp"
#include "background.hpp"
#include "module.hpp"

#include <hetsched/error.hpp>
#include <nanobind/stl/string.h>

#include <memory>

namespace hetsched::python {
namespace {

std::string status_json() {
    const auto text = std::make_shared<std::string>();
    run_in_background([text](const std::atomic<bool> & /*cancelled*/) {
        try {
            *text = ctl::status_json(ctl::read_status());
        } catch (const std::runtime_error &error) {
            throw Error(Errc::host, error.what());
        }
    });
    return std::move(*text);
}

} // namespace

void bind_status(nanobind::module_ &module) {
    module.def("status_json", status_json);
}

} // namespace hetsched::python
