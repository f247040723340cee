// SPDX-License-Identifier: MIT
// OpenCL C's rules, where C++ has others. Each kernel counts its checks in out[0], and puts the lines
// of those that fail from out[2] on. `zero` is 0, which the compilers do not know.
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_amd_printf : enable
#pragma something else entirely

void check(global int *out, bool passed, int line) {
    ++out[0];
    if (!passed)
        out[2 + out[1]++] = line;
}
#define CHECK(...) check(out, (__VA_ARGS__), __LINE__)
#define SAME(a, ...) CHECK(all((a) == (__VA_ARGS__)))

typedef struct {
    int a, b;
} Pair;

int next(int *counter) { return ++*counter; }
int digits(int a, int b, int c) { return 100 * a + 10 * b + c; }
int first_of(Pair pair, int unused) { return pair.a; }
Pair pair_from(int *counter) { return (Pair){next(counter), next(counter)}; }

kernel void order(global int *out, int zero) {
    int n = zero, list[8] = {0};
    CHECK(digits(next(&n), next(&n), next(&n)) == 123);
    SAME((int4)(next(&n), (int2)(next(&n), next(&n)), next(&n)), (int4)(4, 5, 6, 7));
    CHECK(next(&n) - 2 * next(&n) == -10);
    CHECK(n * next(&n) == 90 && next(&n) * n == 121);
    n = zero, list[next(&n)] = next(&n);
    CHECK(list[2] == 1);
    n = zero, list[next(&n)] += 10 * next(&n);
    CHECK(list[2] == 11);
    n = zero, n += next(&n);
    CHECK(n == 2);
    CHECK(clamp(next(&n) + 9, next(&n), next(&n)) == 5);
    SAME((int2)(next(&n)) - (int2)(next(&n)), (int2)(-1));

    Pair pairs[4] = {{0}};
    n = zero, pairs[next(&n)] = pair_from(&n);
    CHECK(pairs[1].a == 2 && pairs[1].b == 3);
    CHECK(first_of(pairs[1], next(&pairs[1].a)) == 3);
    int4 lanes[3] = {0};
    n = zero, lanes[next(&n)].wx = (int2)(next(&n), 7);
    SAME(lanes[2], (int4)(7, 0, 0, 1));
    lanes[2].xyzw = lanes[2].wzyx;
    SAME(lanes[2]++, (int4)(1, 0, 0, 7));
}

enum Colour { red = -1, green = 'g', blue };
int __attribute__((overloadable)) kind(float a) { return 1; }
int __attribute__((overloadable)) kind(uint a) { return 2; }

kernel void conversions(global int *out, int zero) {
    char small = 200 + zero;
    uchar byte = 255 + zero;
    bool yes = 0.5f + zero;
    enum Colour colour = 103 + zero;
    CHECK(small == -56 && '\xff' == -1 && 'ab' == 0x6162 && ++colour == blue);
    CHECK(sizeof 'a' == 4 && sizeof(zero < 1) == 4 && sizeof(!yes) == 4 && sizeof(1L) == 8);
    CHECK(sizeof(zero ? small : small) == 4 && sizeof(float3) == 16 && vec_step(int3) == 4);
    CHECK(sizeof(next(&zero)) == 4 && zero == 0);
    CHECK(clz(zero < 1) == 31 && clz('a') == 25 && popcount(zero ? small : small) == 27);
    CHECK(clz(small) == 0 && abs(small) == 56 && kind(1.0f) == 1 && kind(1u) == 2);
    CHECK(byte + 1 == 256 && ++byte == 0 && yes++ == 1 && yes == 1);
    CHECK(1 << (33 + zero) == 2 && 1L << (33 + zero) == 0x200000000 && -8 >> (65 + zero) == -4);
    byte = 1, byte <<= 9 + zero;
    CHECK(byte == 0);
    small = 7, small *= 1.5f;
    CHECK(small == 10);
    SAME((uchar2)(1) << (9 + zero), (uchar2)(2));
    SAME((int2)(1, 3) < 2 + zero, (int2)(-1, 0));
    SAME((int2)(0, 3) && (int2)(1), (int2)(0, -1));
    SAME((int2)yes, (int2)(-1));
    SAME((int2)(yes), (int2)(1));
    SAME((int2)(2) + yes, (int2)(3));
    SAME((int2)(-1, 1 + zero) ? (float2)(1) : (float2)(2), (float2)(1, 2));
    SAME((int4)(zero) + 1 - (int4)(zero + 3).wzyx / (1 + zero), (int4)(-2));
    SAME((ushort2)(65535 + zero) * (ushort2)(65535), (ushort2)(1));
    CHECK(isinf(HUGE_VAL) && isnan(NAN + zero) && as_int(-0.0f) == INT_MIN && FLT_DIG == 6);
}

typedef double4 Wide;
typedef struct {
    char tag;
    Wide position;
    float3 speed;
    long16 rest[2];
} Body;
struct __attribute__((packed)) Tight {
    char tag;
    float4 lanes;
    int list[2];
};
struct Loose {
    char tag;
    int number __attribute__((aligned(8 * 8)));
    union {
        char small;
        struct {
            short low, high;
        };
        int8 wide;
    };
};
#define OFFSET(object, member) ((char *)&(object).member - (char *)&(object))
constant struct Loose loose[] = {[1] = {.number = 5, .high = 6}, {1, 2, {3}}};
constant float limits[2][2] = {-INFINITY, 1 / 3.0f, NAN};
constant int2 unit = (int2)(1, 2);

kernel void layouts(global int *out, int zero) {
    Body bodies[2] = {{1, 2.0}, [1].speed = (float3)(1, 2, 3)};
    CHECK(OFFSET(bodies[0], position) == 32 && OFFSET(bodies[0], speed) == 64);
    CHECK(OFFSET(bodies[0], rest) == 128 && (char *)&bodies[1] - (char *)bodies == 384);
    CHECK(bodies[zero].position.w == 2 && bodies[1 + zero].speed.z == 3 && !bodies[1].rest[1].sf);
    struct Tight tight[2] = {{1, (float4)(2), {3, 4}}, {5, (float4)(6), {7, 8}}};
    tight[zero].lanes += tight[1 + zero].lanes, tight[zero].lanes.zw *= 2;
    CHECK(OFFSET(tight[0], list) == 17 && sizeof tight == 50 && tight[1].list[zero] == 7);
    SAME(tight[0].lanes, (float4)(8, 8, 16, 16));
    struct Loose copy = loose[1 + zero];
    CHECK(OFFSET(copy, number) == 64 && OFFSET(copy, high) == 98 && sizeof loose == 3 * 128);
    CHECK(copy.number == 5 && copy.high == 6 && !copy.low && loose[2 + zero].small == 3);
    CHECK(limits[zero][0] < -FLT_MAX && isnan(limits[1][zero]) && !limits[1][1] && unit.y == 2);
    char bytes[3] __attribute__((aligned(64))) = {1};
    CHECK(((size_t)bytes + zero) % 64 == 0);
    struct __attribute__((aligned(128))) {
        char one;
    } apart[2];
    long16 wide = zero;
    CHECK((size_t)&apart[zero] % 128 == 0 && (size_t)&wide % 128 == 0);
}

int sum(const int list[], int count) { return count ? *(list + count - 1) + list[0] : 0; }
float rsqrt(int own) { return own; }
typedef struct {
    int list[2];
} Boxed;
Boxed boxed(int second) { return (Boxed){{0, second}}; }
int no_arguments() { return 4; }

kernel void plain_c(global int *__restrict__ out, __const int zero) {
    int new = 1, class = 2, this = 3, template = new + class + this, threadIdx = 4, __mine = 5;
    __volatile__ __signed__ int delete = template + threadIdx + __mine;
    CHECK(delete == 15 && rsqrt(4) == 4 && no_arguments() == 4 && boxed(6).list[1 + zero] == 6);
    CHECK(sum((private int[]){1, 2, [3] = 7}, 4 + zero) == 8 && ((Pair){.b = 2}).a == 0);
    Pair pair = {.b = 1, .a = 2};
    pair = (Pair){pair.b, pair.a};
    struct {
        Boxed inner;
    } updated = {.inner = boxed(6), .inner.list[0] = 5};
    CHECK(updated.inner.list[0] == 5 && updated.inner.list[1] == 6);
    void *anything = &pair;
    int *first = anything;
    CHECK(*first == 1 && 1 [first] == 2);
    constant short table[] = {1, 2, 3};
    const uchar long_table[20] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17};
    CHECK(table[2 + zero] == 3 && long_table[16 + zero] == 17 && long_table[19 + zero] == 0);
    switch (zero) {
    case 1:;
        int skipped = 3;
        int2 also_skipped[2] = {0};
    case 'a' - 97:
        skipped = 4;
        CHECK(skipped == 4);
    }
    int rounds = 0;
#pragma unroll
    for (int i = 0; i < 2; ++i) {
        int i = 5;
        rounds += i;
    }
    for (; rounds < 12;)
        ++rounds;
    for (rounds *= 2;; ++rounds)
        if (rounds == 26)
            break;
    const char small = zero;
    CHECK((next(&rounds) ?: 1) == 27 && (zero ?: small ?: 2.5f) == 2.5f && --rounds == 26);
    CHECK(table[small] == 1 && as_size_t(zero - 1L) == ULONG_MAX && as_intptr_t(ULONG_MAX) < 0);
    int8 lanes = (int8)(0, 1, 2, 3, 4, 5, 6, 7), *to_lanes = &lanes;
    to_lanes->hi.odd = lanes.lo.lo, lanes[zero] = rounds;
    SAME(lanes, (int8)(26, 1, 2, 3, 4, 0, 6, 1));

    local long total;
    local uint count;
    total = 1L << 40, count = zero;
    atom_add(&total, 5), atom_dec(&total), atom_min(&total, -1L << 41), atom_inc(&count);
    CHECK(atom_cmpxchg(&total, -1L << 41, 2L) < 0 && total == 2 && atom_xchg(&count, 9) == 1);
}

// OpenCL C leaves these open. Here they are the same on every unit.
kernel void overflow(global int *out, int zero) {
    const int most = INT_MAX - zero, least = INT_MIN + zero, minus = zero - 1;
    CHECK(7 / zero == 7 && 7 % zero == 0 && 7u / zero == 7 && 7L / zero == 7 && 7 / 0 == 7);
    CHECK(least / minus == least && least % minus == 0 && least / -1 == least);
    CHECK((LONG_MIN + zero) / minus == LONG_MIN && 7 / minus == -7);
    SAME((int4)(least, 7, 7, 8) / (int4)(minus, zero, minus, 2), (int4)(least, 7, -7, 4));
    SAME((char3)(-128, 5, 5) % (char3)(minus, zero, 3), (char3)(0, 0, 2));
    int list[2] = {least, 9}, n = zero;
    list[n++] /= minus, list[n++] %= zero;
    CHECK(n == 2 && list[0] == least && list[1] == 0);
    long2 pairs[2] = {(long2)(LONG_MIN, 6), (long2)(8)}, *at = pairs;
    at++->yx /= (long2)(3, minus), pairs[--n].x /= zero, pairs[1] /= 2 + zero;
    SAME((long4)(pairs[0], *at), (long4)(LONG_MIN, 2, 4, 4));
    char small = -128;
    small /= minus, small /= zero;
    CHECK(small == -128);

    CHECK(!(most + 1 > most) && !(least - 1 < least) && most * 2 / 2 == -1 && -least < 0);
    int hash = (most - 1) * 4;
    CHECK(hash / 4 == -2);
    hash &= 1;
    CHECK(list[hash] == least);
    int steps = 0;
    for (int i = most - 2; i > 0 && steps < 9; i++)
        ++steps;
    CHECK(steps == 3);
    SAME((int2)(most) + 1 > (int2)(most), (int2)(0));
}

// Its own types, unsized arrays and compound literals cross a barrier.
kernel __attribute__((reqd_work_group_size(2 * 2, 1, 1))) void crossing(global int *out, int zero) {
    typedef struct {
        int me;
    } Own;
    const Own own = {get_local_id(0)};
    int list[] = {own.me, 2}, *unnamed = (private int[]){own.me + 1};
    local int ring[sizeof list / sizeof *list * 2];
    for (int i = 0; i < 4; i += 1 + zero) {
        ring[own.me] = *unnamed + list[0] + i;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own.me == 0)
            CHECK(ring[i] == 3 * i + 1);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
