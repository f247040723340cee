// SPDX-License-Identifier: MIT
// Conversions to reals. Each kernel writes the default rounding, then _rte, _rtz, _rtp and _rtn.

#define CONVERSION(From, To)                                                                       \
    kernel void From##_to_##To(global const From *in, global To *out) {                            \
        const size_t i = get_global_id(0);                                                         \
        out[5 * i] = convert_##To(in[i]);                                                          \
        out[5 * i + 1] = convert_##To##_rte(in[i]);                                                \
        out[5 * i + 2] = convert_##To##_rtz(in[i]);                                                \
        out[5 * i + 3] = convert_##To##_rtp(in[i]);                                                \
        out[5 * i + 4] = convert_##To##2_rtn((From##2)(0, in[i])).y;                               \
    }
CONVERSION(short, float)
CONVERSION(int, float)
CONVERSION(uint, float)
CONVERSION(long, float)
CONVERSION(ulong, float)
CONVERSION(double, float)
CONVERSION(long, double)
CONVERSION(ulong, double)
CONVERSION(float, double)
