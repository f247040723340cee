// SPDX-License-Identifier: MIT
// Kernels for testing how jobs run, some of them wrong on purpose.

kernel void mix_in(global uint *cells, uint round) {
    const size_t i = get_global_id(0);
    cells[i] = cells[i] * 69069 + round + i;
}

kernel void churn(global const uint *in, global uint *out, uint turns) {
    const size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    uint x = in[i] + out[i];
    while (turns--)
        x = x * 69069 + 1;
    out[i] = x;
}

kernel void tally(global const uint *in, global uint *sum) {
    atomic_add(sum, in[get_global_id(0)]);
}

kernel void leaves_early(global uint *out) {
    if (get_global_id(0) == 37)
        return;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = 1;
}

kernel void parts_ways(void) {
    if (get_local_id(0) < 3)
        barrier(CLK_LOCAL_MEM_FENCE);
    else
        barrier(CLK_LOCAL_MEM_FENCE);
}

kernel void pokes(global uint *out, local uint *given, int at_out, int at_given, int at_own) {
    local uint own[8];
    own[at_own] = 1;
    given[at_given] = 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[at_out] = own[at_own] + given[at_given];
}

kernel void pokes_stack(global uint *out, int at) {
    volatile uint own[4] = {0};
    volatile uint *volatile far = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i > at && get_local_id(0) == 1; i -= 256)
        out[0] += far[i];
}

kernel void wide_values(global long *out, char a, ushort b, long c, double d, constant int *table) {
    out[0] = a, out[1] = b, out[2] = c, out[3] = d * 4, out[4] = table[1];
}

kernel void count_up(global uint *cells, uint count, global uint *flag) {
    for (size_t i = get_global_id(0); i < count; i += get_global_size(0))
        cells[i] += 1;
    if (get_global_id(0) == 0)
        flag[0] += 1;
}

kernel void reach(global uint *cells, int who, int from, int to) {
    if (get_global_id(0) == who)
        cells[to] = cells[from] + 1;
}

kernel void mirror(global uint *cells) {
    cells[get_global_size(0) - 1 - get_global_id(0)] += 1;
}
