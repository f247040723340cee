// SPDX-License-Identifier: MIT
// What printf in a kernel becomes on the CPU. hetsched-clc has rewritten the format for C.
#pragma once

namespace hetsched::portable::libc {

// <cstdio> would bring macros that a kernel may use as names.
int flush(void *stream) __asm__("fflush");
extern void *output __asm__("stdout");

} // namespace hetsched::portable::libc

namespace hetsched::portable::language {

/// Returns 0, or -1 on failure. The text is written at once, so that it comes before what another
/// unit prints later, and survives a crash.
template <typename... Values> int hs_print(const char *format, Values... values) {
    return __builtin_printf(format, values...) >= 0 && libc::flush(libc::output) == 0 ? 0 : -1;
}

} // namespace hetsched::portable::language
