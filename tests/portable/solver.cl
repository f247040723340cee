// SPDX-License-Identifier: MIT
// The files solver-1.0-*.state hold a hash of these kernels, so they must not change.

// The residual falls by 10 in each round, from 1000, but dips to 500 in round 5.
kernel void iterate(global uint *cells, global uint *residual, uint round) {
    const size_t i = get_global_id(0);
    cells[i] = cells[i] * 69069 + round + i;
    if (i == 0)
        residual[0] = round == 5 ? 500 : 1000 - 10 * round;
}

kernel void polish(global uint *cells, global uint *residual) {
    const size_t i = get_global_id(0);
    cells[i] = cells[i] / 3 + 1;
    if (i == 0)
        residual[0] = 12345;
}
