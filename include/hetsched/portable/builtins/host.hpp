// SPDX-License-Identifier: MIT
// What the other headers here need on the CPU. The CUDA prelude has the same names.
#ifndef HETSCHED_PORTABLE_BUILTINS_HOST_HPP
#define HETSCHED_PORTABLE_BUILTINS_HOST_HPP

namespace hetsched::portable::language {

// cpu.hpp defines these.
HS_FUNCTION uint atomic_cmpxchg(volatile uint *p, uint expected, uint value);
HS_FUNCTION ulong atomic_cmpxchg(volatile ulong *p, ulong expected, ulong value);

// C's lgamma sets a global variable, for which the workers would contend.
double libc_lgamma_r(double, int *) noexcept __asm__("lgamma_r");

HS_FUNCTION double log_gamma(double a) {
    int sign = 0;
    return libc_lgamma_r(a, &sign);
}

} // namespace hetsched::portable::language

#endif
