// SPDX-License-Identifier: MIT
// Barriers in functions that kernels call. Groups have 8 work-items.
#include "check.h"

#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

/// The value that the next work-item gives.
int pass(int value, local int *row) {
    const int me = get_local_id(0);
    row[me] = value;
    SYNC();
    value = row[(me + 1) % 8];
    SYNC();
    return value;
}

int sum(int value, local int *row) {
    const int me = get_local_id(0);
    row[me] = value;
    SYNC();
    for (int stride = 4; stride > 0; stride >>= 1) {
        if (me < stride)
            row[me] += row[me + stride];
        SYNC();
    }
    const int total = row[0];
    SYNC();
    return total;
}

void pass_in_place(int *value, local int *row) { *value = pass(*value, row); }

int pass_unless(bool skip, int me, local int *row) {
    if (skip)
        return -1;
    for (int turn = 0;; ++turn) {
        pass_in_place(&me, row);
        if (turn == 1)
            return me;
    }
}

typedef struct {
    int list[2];
} Pair;

Pair pass_pair(Pair pair, int unused, local int *row) {
    for (int i = 0; i < 2; ++i)
        pair.list[i] = pass(pair.list[i], row);
    return pair;
}

int count(int *calls) {
    SYNC();
    return ++*calls;
}

kernel void calls(global int *out, int zero) {
    local int row[8];
    const int me = get_local_id(0), next = (me + 1) % 8, value = 5;
    CHECK(pass(pass(me, row), row) == (me + 2) % 8 && value == 5);
    CHECK(pass_unless(zero, me, row) * pass_unless(!zero, me, row) == -((me + 2) % 8));
    int own[2] = {me, me}, at = 0;
    pass_in_place(&own[at++], row);
    CHECK(own[0] == next && own[1] == me && at == 1);
    Pair pair = {{me, -me}};
    CHECK(pass_pair(pair, at, row).list[1] == -next && pair.list[1] == -me);
}

kernel void expressions(global int *out, int zero) {
    int n = zero, list[4] = {0};
    CHECK(n + count(&n) * 10 + n * 100 == 110);
    list[count(&n)] = count(&n);
    CHECK(list[3] == 2);
    n += count(&n);
    CHECK(n == 8);
    CHECK((zero && count(&n)) + (!zero || count(&n)) + (!zero && count(&n)) == 2 && n == 9);
    CHECK((zero ? count(&n) : -count(&n)) == -10 && (count(&n) ?: 1) == 11);
    const int made[] = {n, count(&n), n};
    CHECK(made[0] == 11 && made[2] == 12 && ((int2)(n, count(&n))).x == 12);
    zero ? (void)0 : SYNC();
    int plain = zero;
    CHECK(max(plain, (SYNC(), plain = -1)) == 0);
}

kernel void statements(global int *out, int zero) {
    int n = zero, seen = 0;
    while (count(&n) < 3)
        seen += n;
    CHECK(seen == 3);
    for (n = 0; n < 3; count(&n)) {
        if (get_local_id(0) % 2)
            continue;
        ++seen;
    }
    CHECK(seen == (get_local_id(0) % 2 ? 3 : 6));
    do {
        if (n == 4)
            continue;
        seen = n;
    } while (count(&n) < 5);
    CHECK(seen == 3);
    switch (count(&n)) {
    case 6:
        count(&n);
    case 7:
        CHECK(count(&n) == 8);
    }
    // Each turn of this loop uses a variable that is set before its barrier.
    int turns = 0, last = -1;
again:
    CHECK(last == (turns == 0 ? -1 : (int)get_local_id(0)));
    last = get_local_id(0);
    count(&n);
    if (++turns < 3)
        goto again;
}

// Nothing has to be kept for each work-item but `total`, and one value in each helper.
kernel void summed_by_helpers(global int *out, int zero) {
    local int row[8];
    int total = 0;
    for (int turn = 0; turn < 2; ++turn) {
        const int own = get_local_id(0) + turn;
        total += sum(own, row + zero);
        pass_in_place(&total, row);
        CHECK(own - turn == get_local_id(0));
    }
    CHECK(total == 64);
}

/// Each turn reads one row and writes the other. Returns the one that was written last.
local int *rotate_rows(local int *from, local int *to, int turns) {
    while (turns > 0) {
        to[get_local_id(0)] = from[(get_local_id(0) + 1) % 8];
        SYNC();
        local int *spare = from;
        from = to, to = spare;
        --turns;
    }
    return from;
}

// All work-items agree on every variable here.
kernel void agreeing(global int *out, int zero) {
    local int rows[2][8];
    int step;
    rows[0][get_local_id(0)] = get_local_id(0);
    SYNC();
    local int *last = rotate_rows(rows[0], rows[1], 3 + zero);
    for (step = 4; step > 0; step /= 2) {
        if (step != 2)
            zero += step;
        SYNC();
    }
    CHECK(last[get_local_id(0)] == (get_local_id(0) + 3) % 8 && zero == 5 && step == 0);
}

int unless_odd(int value, int *changes) {
    SYNC();
    if (value % 2)
        return 0;
    return ++*changes;
}

// They agree on none here, though each is only ever given numbers.
kernel void disagreeing(global int *out, int zero) {
    const int me = get_local_id(0);
    int branched = 0, counted = 0, left = 0, skipped = 0, switched = 0, returned = 0, nested = 0;
    if (me % 2)
        branched = 1;
    for (int i = 0; i < me; ++i)
        ++counted;
    for (int i = 0; i < 8; i += 1 + zero) {
        ++left;
        if (i == me)
            break;
    }
    for (int i = 0; i < 1; ++i) {
        switch (me) {
        case 1:
            switched = 1;
            continue;
        }
        ++skipped;
    }
    unless_odd(me, &returned);
    me % 2 && ++nested;
    const int copied = branched;
    SYNC();
    CHECK(branched == me % 2 && counted == me && left == me + 1 && skipped == (me != 1));
    CHECK(switched == (me == 1) && returned == 1 - me % 2 && nested == me % 2 && copied == nested);
}

void wait(void) { SYNC(); }
void wait_further_down(void) { wait(); }

kernel void leaves_early(void) {
    if (get_local_id(0) != 3)
        wait();
}

kernel void parts_ways(void) {
    if (get_local_id(0) < 3)
        wait();
    else
        wait_further_down();
}
