// SPDX-License-Identifier: MIT
// The subset's corner cases. The tests compare each kernel's results with an OpenCL driver's.

#define PUT(value) *out++ = (value)
#define PUT4(value) vstore4(value, 0, out), out += 4

typedef float4 Quad;
typedef struct {
    float x;
    int2 lo;
    uint list[2];
} Record;

constant uint primes[] = {2, 3, 5, 7};
constant int2 steps[2] = {(int2)(1, -1), (int2)(3)};

size_t flat(void) {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) +
           get_global_id(0);
}

kernel void ids(global uint *out) {
    out += flat() * 22;
    PUT(get_work_dim());
    for (uint d = 0; d < 3; ++d) {
        PUT(get_global_id(d)), PUT(get_local_id(d)), PUT(get_group_id(d));
        PUT(get_global_size(d)), PUT(get_local_size(d)), PUT(get_num_groups(d));
        PUT(get_global_offset(d));
    }
}

kernel void integers(global const uint *in, global uint *out) {
    const uint a = in[flat() * 2], b = in[flat() * 2 + 1];
    const int c = a, d = b;
    const long wide = (long)((ulong)a << 32 | b);
    out += flat() * 96;
    PUT(a << b), PUT(c >> d), PUT(wide >> b), PUT((uchar)a << 33), PUT(1 + a >> 2 + b % 3 << 1);
    PUT(abs(c)), PUT(abs_diff(c, d)), PUT(min(a, b)), PUT(max(c, d)), PUT(clamp(c, -9, 1 << 30));
    PUT(add_sat(c, d)), PUT(add_sat(a, b)), PUT(sub_sat(c, d)), PUT(sub_sat(a, b));
    PUT(add_sat((char)c, (char)d)), PUT(hadd(c, d)), PUT(rhadd(a, b)), PUT(clz(a >> b));
    PUT(clz((short)(c >> 20))), PUT(popcount(c)), PUT(rotate(a, b)), PUT(rotate((uchar)a, (uchar)b));
    PUT(mul_hi(c, d)), PUT(mul_hi(a, b)), PUT(mul_hi(wide, ~wide)), PUT(mad_hi(a, b, a));
    PUT(mad24(c >> 20, d >> 20, 7)), PUT(bitselect(a, b, a * b)), PUT(select(a, b, c < d));
    PUT(convert_uchar_sat(c >> 22)), PUT(convert_int_sat(a)), PUT(convert_uint_sat(wide >> 30));
    PUT(convert_int_rte(c / 2e9f * 9)), PUT(convert_int_rtn(c / 2e9f * 9));
    PUT(convert_short_sat_rtp(c * 0x1p-15f)), PUT(convert_uint_sat(c * 4.0f));
    PUT(primes[a & 3] + steps[b & 1].y);

    uint4 v = (uint4)(a, (uint2)(b, a ^ b), 40);
    PUT4(v.wzyx), PUT4(v << v.s1), PUT4(v >> v), PUT4(v * 3 + ~v % 7), PUT4(as_uint4(v < b));
    PUT4(select(v, -v, as_int4(v))), PUT4(convert_uint4(as_uchar4(a) << 9));
    v.xz = v.lo, v.hi += (uint2)(5), v.odd ^= v.even, v.s0++, v <<= 33;
    PUT4(v);
    uint8 eight = (uint8)(v, v.yyxx + 1);
    eight.s70 = eight.hi.lo, eight.x >>= b;
    PUT4(eight.even), PUT4(eight.s7531), PUT4((uint4)(v.xyz, any(as_int4(v)) + 2 * all(v > 9)));
}

kernel void reals(global const float *in, global float *out, Record record, Quad quad) {
    const float a = in[flat() * 2], b = in[flat() * 2 + 1], c = 4 * a - 2;
    out += flat() * 96;
    PUT(sin(c)), PUT(cos(c)), PUT(tan(a)), PUT(asin(a)), PUT(acos(a)), PUT(atan2(c, b));
    PUT(sinh(c)), PUT(tanh(c)), PUT(exp(c)), PUT(exp2(c)), PUT(exp10(c)), PUT(log(a + 1));
    PUT(log2(a + 1)), PUT(log1p(a)), PUT(pow(a, b)), PUT(pown(c, 3)), PUT(sqrt(a)), PUT(cbrt(c));
    PUT(hypot(a, b)), PUT(erf(c)), PUT(floor(c)), PUT(ceil(c)), PUT(round(c)), PUT(trunc(c));
    PUT(fmod(c, 0.75f)), PUT(fmin(a, NAN)), PUT(fmax(NAN, b)), PUT(fabs(c)), PUT(sign(c));
    PUT(copysign(a, c)), PUT(fma(a, b, c)), PUT(mad(a, b, c)), PUT(mix(a, b, 0.25f));
    PUT(step(a, b)), PUT(smoothstep(0.2f, 0.8f, a)), PUT(radians(c * 90) * M_1_PI_F);
    PUT(ldexp(a, 3)), PUT(isinf(a * INFINITY) + 2 * isnan(a) + 4 * isfinite(b) + 8 * signbit(c));
    PUT((float)sqrt((double)a + M_PI)), PUT(native_divide(a, b + 1));
    PUT(record.x + record.lo.y + record.list[1]);

    const Quad v = (Quad)(a, b, c, 1) * quad;
    PUT(length(v)), PUT(distance(v.xy, quad.zw)), PUT(dot(v.xyz, quad.xyz));
    PUT4(normalize(v)), PUT4(cross(v, quad)), PUT4(clamp(v, 0.0f, 1.0f)), PUT4(sin(v) / 2);
    PUT4(step(0.5f, v)), PUT4(convert_float4(convert_int4(v * 8))), PUT4(fmax(v, 0.5f));
    PUT4(convert_float4(isnan(v))), PUT4(vload4(flat() / 2, in)), PUT4((float4)(float)3);
}

kernel void atomics(global const uint *in, volatile global uint *out, global int *bounds) {
    const uint a = in[flat()];
    atomic_add(out, a), atomic_sub(out + 1, a), atomic_inc(out + 2), atomic_dec(out + 3);
    atomic_xor(out + 4, a), atomic_or(out + 5, a & 0xff0), atomic_and(out + 5, ~1U);
    atomic_max(out + 6, a), atomic_min(bounds, (int)a), atomic_max(bounds + 1, (int)a);
    atomic_xchg(out + 7, 9);
    for (uint seen = 0, was; (was = atomic_cmpxchg(out + 8, seen, seen + a)) != seen;)
        seen = was;
}

// Every kind of variable that must survive a barrier when the CPU runs work-items in loops.
kernel void winding(global const uint *in, global uint *out, uint seed, int rounds) {
    local uint ring[16];
    local uint shared;
    const int me = get_local_id(0), next = (me + 1) % 16;
    uint history[3] = {1, 2, 3}, total = 0, *cursor = &total, late;
    Record record = {0, (int2)(me), {4, 5}};
    uint2 pair = (uint2)(seed, me);
    in += get_global_id(0);
    seed += *in;
    for (int round = 0; round < rounds; ++round) {
        const int twice = round * 2;
        uint mine = seed + twice, before = total;
        ring[me] = mine;
        if (me == round)
            shared = mine;
        barrier(CLK_LOCAL_MEM_FENCE);
        *cursor += ring[next] * shared + twice;
        {
            int round = me;
            history[round % 3] += total - before;
        }
        pair.x += record.list[round & 1]++ + record.lo.x;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    int round = 0;
    do {
        uint carried = total;
        ring[me] = carried++;
        barrier(CLK_LOCAL_MEM_FENCE);
        total = ring[next] ^ carried;
        barrier(CLK_LOCAL_MEM_FENCE);
    } while (++round < 2);
    late = history[0] ^ history[1] ^ history[2];
    if (me % 5 == 4)
        return;
    out[get_global_id(0)] = total + late + pair.x + pair.y + *in;
}
