// SPDX-License-Identifier: MIT
// The less common parts of OpenCL C, as benchmark suites and drivers' own tests use them.
#include "check.h"

#if !cl_khr_global_int32_base_atomics || !cl_khr_int64_base_atomics || __has_extension(blocks)
#error "the macros are wrong"
#endif

int find(int wanted) {
    int i, j;
    for (i = 0; i < 4; ++i)
        for (j = 0; j < 4; ++j)
            if (4 * i + j == wanted)
                goto found;
    return -1;
found:
    return 10 * i + j;
}

kernel void jumps(global int *out, int zero) {
    CHECK(find(6 + zero) == 12 && find(20 + zero) == -1);
    int turns = zero;
    goto inside;
    float4 passed[2];
    int skipped = 7;
    while (turns < 5) {
        turns += 2;
    inside:
        passed[1] = skipped = ++turns;
    }
    CHECK(turns == 7 && passed[1].w == 7 && skipped == 7);
}

#define LARGER(a, b) ({ const __typeof__(a) x_ = (a), y_ = (b); x_ > y_ ? x_ : y_; })

int first_odd(int n) {
    for (;; ++n)
        n = ({ if (n % 2) return n; n; });
}

kernel void statement_expressions(global int *out, int zero) {
    int n = zero;
    CHECK(LARGER(++n, -1) + n == 2 && n + ({ n = 5; }) == 6 && first_odd(4 + zero) == 5);
    for (n = 0; LARGER(n, 1) < 3; n = ({ int n_ = n; n_ + 1; })) {
        if (n == 1)
            continue;
        ({ ++zero; });
    }
    CHECK(zero == 2 && (n && ({ 7 / (n - 2); })) == 1);
}

kernel void reverse(global int *out, int zero) {
    local int row[8];
    row[get_local_id(0)] = get_local_id(0) + zero;
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(row[7 - get_local_id(0)] == 7 - get_local_id(0) + zero);
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel void calls_a_kernel(global int *out, int zero) {
    local int own[8];
    own[get_local_id(0)] = -1;
    reverse(out, zero);
    reverse(out, zero + 1);
    CHECK(own[7 - get_local_id(0)] == -1);
}

constant char *constant words[] = {"one", "t" "wo"};
constant int table[] = {1, 2, 3}, *constant middle = &table[1];
constant int2 unit = (int2)(1, 2), units[] = {unit, unit * 2};
constant struct {
    char tag[4];
    constant char *name;
    int number;
} entries[] = {"ab", "first", 1, {"wxyz", "second", 2}};

kernel void strings(global int *out, int zero) {
    char own[] = "a\0\n\377\"\\?", braced[6] = {"hi"};
    uchar rows[2][3] = {"\x80", "yz"};
    own[zero] += 1;
    CHECK(own[0] == 'b' && !own[1] && own[2] == '\n' && own[3 + zero] == -1 && own[4] == '"');
    CHECK(braced[1] == 'i' && !braced[5 + zero] && rows[zero][0] == 128 && rows[1][1] == 'z');
    CHECK("abc"[1 + zero] == 'b' && sizeof "abc" == 4 && words[1 + zero][2] == 'o');
    CHECK(entries[1 + zero].tag[3] == 'z' && entries[zero].name[4] == 't' && __func__[zero] == 's');
    CHECK(middle[1 + zero] == 3 && units[1 + zero].y == 4);
}

_CL_NOINLINE int _CL_OVERLOADABLE twice(int n) { return 2 * n; }

kernel_exec(8, int) void old_habits(global int *out, int zero) {
    unsigned long long wide = 1ULL << (40 + zero);
    long unsigned long int same = wide;
    CHECK(same == 0x10000000000LL && sizeof wide == 8 && sizeof "long long 1LL" == 14);
    float real = 1 + zero;
    int *bits = &real;
    CHECK(*bits == 0x3f800000 && twice(2) == 4 && DBL_RADIX == 2);
    CHECK(__builtin_expect(zero + 3, 0) == 3 && __builtin_popcount(7 + zero) == 3);
    CHECK(__builtin_fabsf(-real) == 1);
}

typedef struct {
    char tag;
    double4 position;
    float3 speed;
    long16 rest;
} Body;

kernel void move(global Body *bodies, char before, Body by) {
    global Body *body = &bodies[get_global_id(0)];
    body->tag += by.tag + before;
    body->position += by.position;
    body->speed += by.speed;
    body->rest += by.rest;
}

int printf(constant const char *format, ...);

void say(constant char *format, int value) { printf(format, value); }

kernel void prints(global int *results) {
    int n = get_global_id(0);
    results[0] = printf("%d|%5.2f|%-3s|%c|%%|%#x|%lu|%hhd\n", -7, 1.5f, words[n], 'z', 255u, ~0UL, 200);
    printf("%v4hld|%#v2hhx|%.1v3hlf\n", (int4)(1, -2, 3, ++n), (uchar2)(10, 255), (float3)(0.5f));
    printf("%v16hhd|%v16hhd|%d\n", (char16)(1), (char16)(2), ++n);
    say("%d apples\n", n);
}

// A driver may print anything for these.
kernel void prints_wrongly(void) {
    printf("%d %f %v2d %d %n\n", get_global_size(0), 3, 4);
}

kernel void prints_ids(void) {
    printf("%d\n", (int)get_global_id(0));
}
