// SPDX-License-Identifier: MIT
// The extension's entry point, and the translation of its errors.
#include "module.hpp"

#include <hetsched/error.hpp>

#include <cstring>

namespace nb = nanobind;

namespace hetsched::python {
namespace {

const char *name_of(Errc code) {
    switch (code) {
    case Errc::usage:
        return "usage";
    case Errc::no_unit:
        return "no_unit";
    case Errc::host:
        return "host";
    case Errc::build:
        return "build";
    case Errc::device:
        return "device";
    case Errc::state:
        return "state";
    case Errc::state_file:
        return "state_file";
    }
    return "usage";
}

// The class is written in Python, and looked up late since its package imports this module.
void translate(const std::exception_ptr &thrown, void * /*payload*/) {
    try {
        std::rethrow_exception(thrown);
    } catch (const Error &error) {
        try {
            // A message may quote a file's name, or a driver's log, that is not UTF-8.
            const nb::object message = nb::bytes(error.what(), std::strlen(error.what()))
                                           .attr("decode")("utf-8", "backslashreplace");
            const nb::object type = nb::module_::import_("hetsched._error").attr("Error");
            PyErr_SetObject(type.ptr(), type(name_of(error.code()), message).ptr());
        } catch (nb::python_error &failure) {
            failure.restore();
        }
    }
}

} // namespace
} // namespace hetsched::python

NB_MODULE(_core, module) {
    using namespace hetsched::python;
    nb::register_exception_translator(translate);
    module.attr("version") = HETSCHED_VERSION;
    bind_acquire(module);
    bind_plan(module);
    bind_status(module);
    bind_task(module);
}
