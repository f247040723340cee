// SPDX-License-Identifier: MIT
// Conjugate gradients for Poisson's equation on a square grid, written as it would be for a GPU.
// The unknowns are the rows of `side` cells, with a row of zeros before and after. Each kernel that
// sums is here twice: with its barriers in a helper, and with that helper written out.

#define GROUP 256

float group_sum(float value, local float *partial) {
    const int me = get_local_id(0);
    partial[me] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride >>= 1) {
        if (me < stride)
            partial[me] += partial[me + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return partial[0];
}

float laplacian(global const float *p, int i, int side) {
    return 4 * p[i] - p[i - 1] - p[i + 1] - p[i - side] - p[i + side];
}

// q = A p, and each group's part of p . q
kernel void multiply(global const float *p, global float *q, global float *parts, int side) {
    local float partial[GROUP];
    const int i = get_global_id(0) + side;
    q[i] = laplacian(p, i, side);
    const float sum = group_sum(p[i] * q[i], partial);
    if (get_local_id(0) == 0)
        parts[get_group_id(0)] = sum;
}

kernel void multiply_inlined(global const float *p, global float *q, global float *parts,
                             int side) {
    local float partial[GROUP];
    const int i = get_global_id(0) + side, me = get_local_id(0);
    q[i] = laplacian(p, i, side);
    partial[me] = p[i] * q[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride >>= 1) {
        if (me < stride)
            partial[me] += partial[me + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        parts[get_group_id(0)] = partial[0];
}

// Steps x and r along p, and gives each group's part of r . r
kernel void descend(global float *x, global float *r, global const float *p, global const float *q,
                    global const float *rr, global const float *pq, global float *parts, int side) {
    local float partial[GROUP];
    const int i = get_global_id(0) + side;
    const float alpha = rr[0] / pq[0];
    x[i] += alpha * p[i];
    r[i] -= alpha * q[i];
    const float sum = group_sum(r[i] * r[i], partial);
    if (get_local_id(0) == 0)
        parts[get_group_id(0)] = sum;
}

kernel void descend_inlined(global float *x, global float *r, global const float *p,
                            global const float *q, global const float *rr, global const float *pq,
                            global float *parts, int side) {
    local float partial[GROUP];
    const int i = get_global_id(0) + side, me = get_local_id(0);
    const float alpha = rr[0] / pq[0];
    x[i] += alpha * p[i];
    r[i] -= alpha * q[i];
    partial[me] = r[i] * r[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride >>= 1) {
        if (me < stride)
            partial[me] += partial[me + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        parts[get_group_id(0)] = partial[0];
}

// One group adds the parts. total[1] keeps the total before.
kernel void add_parts(global const float *parts, int count, global float *total) {
    local float partial[GROUP];
    float own = 0;
    for (int i = get_local_id(0); i < count; i += GROUP)
        own += parts[i];
    const float sum = group_sum(own, partial);
    if (get_local_id(0) == 0) {
        total[1] = total[0];
        total[0] = sum;
    }
}

kernel void add_parts_inlined(global const float *parts, int count, global float *total) {
    local float partial[GROUP];
    const int me = get_local_id(0);
    float own = 0;
    for (int i = me; i < count; i += GROUP)
        own += parts[i];
    partial[me] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride >>= 1) {
        if (me < stride)
            partial[me] += partial[me + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0) {
        total[1] = total[0];
        total[0] = partial[0];
    }
}

kernel void turn(global float *p, global const float *r, global const float *rr, int side) {
    const int i = get_global_id(0) + side;
    p[i] = r[i] + rr[0] / rr[1] * p[i];
}
