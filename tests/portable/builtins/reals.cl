// SPDX-License-Identifier: MIT
// The maths and relational functions. reals_test.cpp includes this file for its table.

// Each row has a call, the error in ulps that section 7.4 of the specification allows, and the true
// value as C++ on long doubles. `second` and `whole` receive the results that go through pointers.
// lgamma has no bound there, and gets tgamma's. The rows in LIFTED run on vectors too.
#define LIFTED(X)                                                                                  \
    X(sinpi(a), 4, sin_pi(a))                                                                      \
    X(cospi(a), 4, cos_pi(a))                                                                      \
    X(tanpi(a), 6, sin_pi(a) / cos_pi(a))                                                          \
    X(asinpi(a), 5, asinl(a) / pi)                                                                 \
    X(acospi(a), 5, acosl(a) / pi)                                                                 \
    X(atanpi(a), 5, atanl(a) / pi)                                                                 \
    X(atan2pi(a, b), 6, atan2l(a, b) / pi)                                                         \
    X((sincos(a, &second), second), 4, cosl(a))                                                    \
    X(sincos(a, &second), 4, sinl(a))                                                              \
    X(rootn(a, n), 16, root(a, n))                                                                 \
    X(lgamma(a), 16, lgammal(a))                                                                   \
    X(lgamma_r(a, &whole), 16, lgammal(a))                                                         \
    X((lgamma_r(a, &whole), REAL(whole)), 0, gamma_sign(a))                                        \
    X(fract(a, &second), 0, fraction<T>(a))                                                        \
    X((fract(a, &second), second), 0, floorl(a))                                                   \
    X(modf(a, &second), 0, modfl(a, &b))                                                           \
    X((modf(a, &second), second), 0, truncl(a))                                                    \
    X(frexp(a, &whole), 0, frexpl(a, &n))                                                          \
    X((frexp(a, &whole), REAL(whole)), 0, (frexpl(a, &n), std::isfinite(a) ? n : 0))               \
    X(REAL(ilogb(a)), 0, a == 0 ? INT_MIN : std::isnan(a) ? INT_MAX : ilogbl(a))                   \
    X(logb(a), 0, logbl(a))                                                                        \
    X(nextafter(a, b), 0, std::nextafter(T(a), T(b)))                                              \
    X(remainder(a, b), 0, remainderl(a, b))                                                        \
    X(remquo(a, b, &whole), 0, remainderl(a, b))                                                   \
    X((remquo(a, b, &whole), REAL(whole)), 0, quotient(a, b))                                      \
    X(maxmag(a, b) + 0, 0, by_size(a, b, std::greater()) + 0)                                      \
    X(minmag(a, b) + 0, 0, by_size(a, b, std::less()) + 0)                                         \
    X(nan(BITS(a)), 0, NAN)                                                                        \
    X(TRUTH(isequal(a, b)), 0, a == b)                                                             \
    X(TRUTH(isnotequal(a, b)), 0, a != b)                                                          \
    X(TRUTH(isgreater(a, b)), 0, std::isgreater(a, b))                                             \
    X(TRUTH(isgreaterequal(a, b)), 0, std::isgreaterequal(a, b))                                   \
    X(TRUTH(isless(a, b)), 0, std::isless(a, b))                                                   \
    X(TRUTH(islessequal(a, b)), 0, std::islessequal(a, b))                                         \
    X(TRUTH(islessgreater(a, b)), 0, std::islessgreater(a, b))                                     \
    X(TRUTH(isordered(a, b)), 0, !std::isunordered(a, b))                                          \
    X(TRUTH(isunordered(a, b)), 0, std::isunordered(a, b))                                         \
    X(TRUTH(isnormal(a)), 0, std::isnormal(T(a)))                                                  \
    X(TRUTH(isfinite(a)), 0, std::isfinite(a))                                                     \
    X(TRUTH(isinf(a)), 0, std::isinf(a))

#define SCALAR(X)                                                                                  \
    LIFTED(X)                                                                                      \
    X(ceil(a), 0, ceill(a))                                                                        \
    X(floor(a), 0, floorl(a))                                                                      \
    X(rint(a), 0, rintl(a))                                                                        \
    X(round(a), 0, roundl(a))                                                                      \
    X(trunc(a), 0, truncl(a))                                                                      \
    X(cbrt(a), 2, cbrtl(a))                                                                        \
    X(log1p(a), 2, log1pl(a))                                                                      \
    X(exp(a), 3, expl(a))                                                                          \
    X(exp2(a), 3, exp2l(a))                                                                        \
    X(expm1(a), 3, expm1l(a))                                                                      \
    X(log(a), 3, logl(a))                                                                          \
    X(log2(a), 3, log2l(a))                                                                        \
    X(log10(a), 3, log10l(a))                                                                      \
    X(sqrt(a), 3, sqrtl(a))                                                                        \
    X(asin(a), 4, asinl(a))                                                                        \
    X(acos(a), 4, acosl(a))                                                                        \
    X(sinh(a), 4, sinhl(a))                                                                        \
    X(cosh(a), 4, coshl(a))                                                                        \
    X(asinh(a), 4, asinhl(a))                                                                      \
    X(acosh(a), 4, acoshl(a))                                                                      \
    X(tan(a), 5, tanl(a))                                                                          \
    X(atan(a), 5, atanl(a))                                                                        \
    X(tanh(a), 5, tanhl(a))                                                                        \
    X(atanh(a), 5, atanhl(a))                                                                      \
    X(erf(a), 16, erfl(a))                                                                         \
    X(erfc(a), 16, erfcl(a))                                                                       \
    X(tgamma(a), 16, tgammal(a))                                                                   \
    X(fmod(a, b), 0, fmodl(a, b))                                                                  \
    X(hypot(a, b), 4, hypotl(a, b))                                                                \
    X(atan2(a, b), 6, atan2l(a, b))                                                                \
    X(pow(a, b), 16, powl(a, b))                                                                   \
    X(exp10(a), 3, exp10l(a))                                                                      \
    X(rsqrt(a), 2, 1 / sqrtl(a))                                                                   \
    X(pown(a, n), 16, powl(a, n))                                                                  \
    X(powr(a, b), 16, power_of_positive(a, b))                                                     \
    X(REAL(isnan(half_powr((float)a, (float)b))), 0,                                               \
      std::isnan(power_of_positive(float(a), float(b))))                                           \
    X(ldexp(a, n), 0, ldexpl(a, n))                                                                \
    X(degrees(a), 2, a * 180 / pi)                                                                 \
    X(radians(a), 2, a *pi / 180)                                                                  \
    X(REAL(ilogb(a) == FP_ILOGB0), 0, a == 0)                                                      \
    X(REAL(ilogb(a) == FP_ILOGBNAN), 0, !std::isfinite(a))

#ifdef __OPENCL_VERSION__

#define JOIN(a, b) JOINED(a, b)
#define JOINED(a, b) a##b
#define REAL(x) JOIN(convert_, T)(x)
#define BITS(x) JOIN(as_, U)(x)
#define TRUTH(x) REAL(vec_step(T) == 1 ? (x) : -(x))
#define STORE(call, ulps, expected) out[row++ * get_global_size(0) + i] = call;

#define KERNEL(Int, ROWS)                                                                          \
    kernel void JOIN(on_, T)(global const T *first, global const T *other,                         \
                             global const Int *counts, global T *out) {                            \
        const size_t i = get_global_id(0);                                                         \
        const T a = first[i], b = other[i];                                                        \
        const Int n = counts[i];                                                                   \
        T second;                                                                                  \
        Int whole;                                                                                 \
        int row = 0;                                                                               \
        ROWS(STORE)                                                                                \
    }

#define T float
#define U uint
KERNEL(int, SCALAR)
#undef T
#undef U
#define T double
#define U ulong
KERNEL(int, SCALAR)
#undef T
#undef U
#define T float2
#define U uint2
KERNEL(int2, LIFTED)
#undef T
#undef U
#define T double2
#define U ulong2
KERNEL(int2, LIFTED)

#endif
