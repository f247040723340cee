// SPDX-License-Identifier: MIT
// mad_sat, upsample and the shuffles.

#define MAD_SAT(T)                                                                                 \
    kernel void mad_sat_##T(global const T *in, global T *out) {                                   \
        const size_t i = get_global_id(0);                                                         \
        const T a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];                               \
        out[2 * i] = mad_sat(a, b, c);                                                             \
        out[2 * i + 1] = mad_sat((T##2)(0, a), (T##2)(1, b), (T##2)(2, c)).y;                      \
    }
MAD_SAT(char)
MAD_SAT(uchar)
MAD_SAT(short)
MAD_SAT(ushort)
MAD_SAT(int)
MAD_SAT(uint)
MAD_SAT(long)
MAD_SAT(ulong)

/// `one` keeps the arguments from being constants.
kernel void upsamples(global long *out, int one) {
    *out++ = upsample((char)-one, (uchar)0x80);
    *out++ = upsample((uchar)-one, (uchar)0x80);
    *out++ = upsample((short)(-2 * one), (ushort)0xffff);
    *out++ = upsample((ushort)-one, (ushort)1);
    *out++ = upsample(-one, 0x80000000U);
    *out++ = upsample((uint)one, 0xffffffffU);
    vstore3(convert_long3(upsample((char3)(1, -1, one), (uchar3)(2, 3, 255))), 0, out);
}

kernel void shuffles(global const uint *masks, global float *out) {
    const float4 a = (float4)(10, 11, 12, 13);
    const uint8 mask = vload8(0, masks);
    vstore8(shuffle(a, mask), 0, out);
    vstore8(shuffle2(a, a + 10, mask), 1, out);
    const char16 bytes = (char16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    vstore2(convert_float2(shuffle2(bytes, -bytes, convert_uchar2(mask.s67))), 8, out);
    vstore2(convert_float2(shuffle((double2)(1, 2), convert_ulong2(mask.s01))), 9, out);
}
