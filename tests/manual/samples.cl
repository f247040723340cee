// SPDX-License-Identifier: MIT
// The kernels that docs/programming/portable.md names. Each round halves every cell twice, until
// the first is nearly zero.

kernel void relax(global const float *from, global float *to) {
    const size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    to[i] = from[i] / 2;
}

kernel void measure(global const float *a, global const float *b, global float *residual,
                    local float *room) {
    if (get_global_id(0) == 0 && get_global_id(1) == 0) {
        room[0] = fabs(a[0] - b[0]);
        residual[0] = room[0];
    }
}

kernel void blur(global const float *image, global float *blurred) {
    const size_t row = get_global_id(1) * get_global_size(0), x = get_global_id(0);
    blurred[row + x] = (image[row + x] + image[row + (x ^ 1)]) / 2;
}
