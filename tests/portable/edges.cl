// SPDX-License-Identifier: MIT
// Built-in functions at the edges of their ranges, with the values that OpenCL C 1.2 gives them.

typedef struct {
    double line, got, expected, tolerance;
} Case;

#define WITHIN(error, value, wanted)                                                               \
    next->line = __LINE__, next->got = value, next->expected = wanted, next++->tolerance = error
#define IS(value, wanted) WITHIN(0, value, wanted)
#define NEAR(value, wanted) WITHIN(sizeof(value) == 4 ? 5e-7 : 1e-15, value, wanted)

// `one` keeps the compiler from working out the answers itself.
kernel void edges(global Case *next, float one) {
    const float zero = one - 1, inf = one * INFINITY, none = inf - inf;
    const float2 side = (float2)(3, -4) * one;
    const double2 wide = (double2)(3, -4) * (double)one;

    NEAR(length(side * 1e19f), 5e19);
    NEAR(length(side * 1e-25f), 5e-25);
    IS(length(side * 0x1p125f), 5 * 0x1p125);
    IS(length(side * 0x1p-149f), 5 * 0x1p-149);
    IS(length(wide * 0x1p1021), 5 * 0x1p1021);
    IS(length(wide * 0x1p-1074), 5 * 0x1p-1074);
    NEAR(length(wide * 1e-160), 5e-160);
    NEAR(length(-FLT_MAX * one), FLT_MAX);
    IS(length((float4)(FLT_MAX * one)), INFINITY);
    IS(length((float3)(-inf, 1, 0)), INFINITY);
    IS(length((float3)(none, 1, 0)), NAN);
    IS(length((float2)(-zero)), 0);
    NEAR(distance(side * 1e30f, side * -1e30f), 1e31);
    NEAR(distance(side * 1e-30f, side * zero), 5e-30);

    NEAR(normalize(side * 1e19f).x, 0.6);
    NEAR(normalize(side * 1e-25f).y, -0.8);
    NEAR(normalize(side * 0x1p-149f).y, -0.8);
    NEAR(normalize(wide * 1e300).x, 0.6);
    NEAR(normalize(wide * 0x1p-1074).x, 0.6);
    NEAR(normalize((float4)(FLT_MAX * one)).w, 0.5);
    NEAR(normalize((float2)(0x1p64f, 0x1p-60f) * one).y, 0x1p-124);
    NEAR(normalize((float3)(inf, -inf, 7)).y, -M_SQRT1_2);
    IS(normalize((float2)(inf, -7)).y, -0.0);
    IS(normalize((float3)(inf, none, 7)).z, NAN);
    IS(normalize((float2)(zero, -zero)).y, -0.0);
    IS(normalize(-inf), -1);
    IS(normalize(1e-40f * one), 1);
    NEAR(fast_normalize(side).x, 0.6);
    IS(fast_normalize(side * zero).x, 0);

    IS(powr(-2 * one, 2.0f), NAN);
    IS(powr(zero, zero), NAN);
    IS(powr(inf, zero), NAN);
    IS(powr(one, -inf), NAN);
    IS(powr(one, none), NAN);
    IS(powr(none, zero), NAN);
    IS(powr(-zero, 3.0f), 0);
    IS(powr(-zero, -3.0f), INFINITY);
    IS(powr(7 * one, zero), 1);
    NEAR(powr(2.0 * one, 0.5), M_SQRT2);
    IS(pown(none, 0), 1);
    IS(pown(-zero, -3), -INFINITY);
    IS(pown(-one, INT_MAX), -1);
    IS(exp10(-inf), 0);
    IS(rsqrt(-zero), -INFINITY);
    IS(ldexp(0x1p-149f * one, 276), 0x1p127);
    IS(ldexp(-one, INT_MIN), -0.0);

    IS(fmin(none, one), 1);
    IS(fmax(one, none), 1);
    IS(clamp(none, 2.0f, 3.0f), 2);
    IS(clamp(one, none, 3.0f), 1);
    IS(sign(none), 0);
    IS(sign(-zero), -0.0);
    IS(step(none, one), 1);

    const int unit = (int)one;
    const char small = 100 * unit;
    IS(mul24(small, small), 10000);
    IS(mad24(small, small, small), 10100);
    IS(mul24(0x7fffff * unit, 0x7fffff), -16777215);
    IS(abs(INT_MIN * unit), 0x1p31);
    IS(sub_sat(0, INT_MIN * unit), INT_MAX);
    IS(mul_hi(LONG_MIN * unit, LONG_MIN), 0x1p62);
    IS(convert_int_sat(none), 0);
    IS(convert_uint_sat(0x1p32f * one), UINT_MAX);
    IS(convert_long_sat(-inf), -0x1p63);
}
