// SPDX-License-Identifier: MIT
// Eight common kinds of kernel, written as they would be for a GPU.

#define TILE 16

__kernel void map(__global const float *in, __global float *out, int n) {
    const int i = get_global_id(0);
    if (i < n) {
        const float c = in[i];
        float x = 0;
        for (int k = 0; k < 128; ++k)
            x = 0.25f * x * x + c;
        out[i] = x;
    }
}

kernel void matmul(global const float *a, global const float *b, global float *c, int n) {
    local float a_tile[TILE][TILE], b_tile[TILE][TILE];
    const int x = get_local_id(0), y = get_local_id(1);
    const int column = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int t = 0; t < n; t += TILE) {
        a_tile[y][x] = a[row * n + t + x];
        b_tile[y][x] = b[(t + y) * n + column];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < TILE; ++k)
            sum += a_tile[y][k] * b_tile[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[row * n + column] = sum;
}

kernel void reduce(global const uint *in, global uint *sums, local uint *partial) {
    const int me = get_local_id(0);
    partial[me] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int stride = get_local_size(0) / 2; stride > 0; stride >>= 1) {
        if (me < stride)
            partial[me] += partial[me + stride];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (me == 0)
        sums[get_group_id(0)] = partial[0];
}

// The barriers are in a function, which hetsched-clc inlines for the CPU.
uint running_sum(uint value, local uint *row) {
    const size_t me = get_local_id(0);
    row[me] = value;
    for (size_t back = 1; back < get_local_size(0); back *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        value += me >= back ? row[me - back] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        row[me] = value;
    }
    return value;
}

kernel void scan(global uint *values, global uint *totals, local uint *row) {
    const uint sum = running_sum(values[get_global_id(0)], row);
    values[get_global_id(0)] = sum;
    if (get_local_id(0) == get_local_size(0) - 1)
        totals[get_group_id(0)] = sum;
}

kernel void add_totals(global uint *values, global const uint *totals) {
    for (size_t group = 0; group < get_group_id(0); ++group)
        values[get_global_id(0)] += totals[group];
}

kernel void histogram(global const uint *in, int n, global uint *counts) {
    local uint bins[64];
    for (int bin = get_local_id(0); bin < 64; bin += get_local_size(0))
        bins[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_global_id(0); i < n; i += get_global_size(0))
        atomic_inc(&bins[in[i] >> 26]);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = get_local_id(0); bin < 64; bin += get_local_size(0))
        atomic_add(&counts[bin], bins[bin]);
}

kernel void stencil(global const float *old, global float *new) {
    const int width = get_global_size(0), height = get_global_size(1);
    const int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
    if (x == 0 || y == 0 || x == width - 1 || y == height - 1)
        new[i] = old[i];
    else
        new[i] = 0.25f * (old[i - 1] + old[i + 1] + old[i - width] + old[i + width]);
}

float3 pull(float4 body, float4 other) {
    const float3 apart = other.xyz - body.xyz;
    const float inverse = rsqrt(dot(apart, apart) + 0.01f);
    return other.w * inverse * inverse * inverse * apart;
}

kernel void nbody(global const float4 *bodies, global float4 *moved, global float4 *speeds,
                  float time, local float4 *nearby) {
    const size_t me = get_global_id(0);
    const float4 body = bodies[me];
    float3 force = (float3)(0.0f);
    for (size_t tile = 0; tile < get_num_groups(0); ++tile) {
        nearby[get_local_id(0)] = bodies[tile * get_local_size(0) + get_local_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (size_t j = 0; j < get_local_size(0); ++j)
            force += pull(body, nearby[j]);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    speeds[me].xyz += time * force;
    moved[me] = body + (float4)(time * speeds[me].xyz, 0);
}

kernel __attribute__((reqd_work_group_size(TILE, TILE, 1))) void
transpose(global const uint *in, global uint *out) {
    local uint tile[TILE][TILE + 1];
    const uint x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = in[get_global_id(1) * get_global_size(0) + get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(get_group_id(0) * TILE + y) * get_global_size(1) + get_group_id(1) * TILE + x] = tile[x][y];
}
