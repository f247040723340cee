// SPDX-License-Identifier: MIT
// Tests of ids between barriers, which the CPU's loops decide once for many work-items. Each kernel
// takes any shape of group, of up to 64 items, and any `a` and `b`.

#define ROW (get_local_id(2) * get_local_size(1) + get_local_id(1))
#define ME (ROW * get_local_size(0) + get_local_id(0))
#define COUNT (get_local_size(0) * get_local_size(1) * get_local_size(2))
#define MINE out[get_group_id(0) * COUNT + ME]
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

kernel void tree(global uint *out, int a, long b) {
    local uint row[64];
    const uint me = get_local_id(1) * get_local_size(0) + get_local_id(0) +
                    get_local_id(2) * get_local_size(1) * get_local_size(0);
    const uint count = COUNT, back = -1;
    row[me] = me * a + b;
    SYNC;
    for (int stride = 32; stride > 0; stride >>= 1) {
        if (me < stride && me + stride < count)
            row[me] += 3 * row[me + back + stride + 1];
        SYNC;
    }
    if (me == 0)
        MINE = row[0];
}

// Later rows may have leading items where earlier ones have none.
kernel void rows(global uint *out, int a, long b) {
    MINE += ME < a;
    SYNC;
    MINE *= get_local_id(0) + 20 - 4 * get_local_id(1) < a ? 3 : 5;
    SYNC;
    MINE += get_local_id(0) < get_local_id(1) + b;
}

// One test at a time, so that no other hides a wrong answer.
#define ALONE(test) SYNC; MINE = MINE * 3 + (test);

kernel void comparisons(global uint *out, int a, long b) {
    const int me = ME;
    const uint moved = get_local_id(0) + a;
    ALONE(me != a) ALONE(me > a) ALONE(get_global_id(0) + a <= b) ALONE(me + b == a)
    ALONE(moved < (uint)b) ALONE(moved > b) ALONE((int)moved >= (int)b) ALONE(a - me < b)
}

kernel void paths(global uint *out, int a, long b) {
    const int me = ME;
    for (int i = 0; i < 6; ++i) {
        const int twice = 2 * i;
        if (i == a)
            continue;
        if (me < twice)
            MINE += 1;
        else if (me != 13)
            MINE *= 5;
        if (i % 2 == 0)
            SYNC;
        for (int k = 0; k < 3 && me + 1 > i; ++k)
            MINE += k;
        if (i == b)
            break;
    }
    for (int left = (b & 3) + 1; left > 0;) {
        MINE += me < 3 ? 7 : left;
        SYNC;
        --left;
        MINE *= me >= 2 ? 3 : 11;
    }
    if (me == 5)
        return;
    MINE += me < 9;
}
