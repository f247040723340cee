// SPDX-License-Identifier: MIT
// Loads and stores of halves, and asynchronous copies.

kernel void load_halves(global const ushort *in, global float *out) {
    out[get_global_id(0)] = vload_half(get_global_id(0), (global const half *)in);
}

/// The default rounding, then _rte, _rtz, _rtp and _rtn.
#define STORE_HALVES(T)                                                                            \
    kernel void store_##T(global const T *in, global ushort *out) {                                \
        const size_t i = get_global_id(0);                                                         \
        global half *to = (global half *)out + 5 * i;                                              \
        vstore_half(in[i], 0, to);                                                                 \
        vstore_half_rte(in[i], 1, to);                                                             \
        vstore_half_rtz(in[i], 2, to);                                                             \
        vstore_half_rtp(in[i], 3, to);                                                             \
        vstore_half_rtn(in[i], 4, to);                                                             \
    }
STORE_HALVES(float)
STORE_HALVES(double)

/// `cells` begins with 16 halves. The aligned forms give a vector of three the room of four.
kernel void half_vectors(global ushort *cells) {
    global half *halves = (global half *)cells;
    vstore_half3(vloada_half3(1, halves), 6, halves);
    vstorea_half3_rtz(vload_half3(1, halves), 6, halves);
    vstorea_half2_rtp(convert_double2(vload_half16(0, halves).sf9), 14, halves);
}

/// Each group reverses its 50 elements, which are more than its items and no multiple of them.
kernel void reverse(global const int3 *in, global int3 *out) {
    local int3 tile[50], reversed[50];
    const size_t first = 50 * get_group_id(0);
    prefetch(in + first, 50);
    event_t copied = async_work_group_copy(tile, in + first, 20, 0);
    copied = async_work_group_copy(tile + 20, in + first + 20, 30, copied);
    wait_group_events(1, &copied);
    for (size_t i = get_local_id(1) * get_local_size(0) + get_local_id(0); i < 50;
         i += get_local_size(0) * get_local_size(1))
        reversed[49 - i] = tile[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    copied = async_work_group_copy(out + first, reversed, 50, 0);
    wait_group_events(1, &copied);
}

void gather(local short *to, global const short *from, int count, int stride) {
    event_t events[2];
    events[0] = async_work_group_strided_copy(to, from, 1, stride, 0);
    events[1] = async_work_group_strided_copy(to + 1, from + stride, count - 1, stride, 0);
    wait_group_events(2, events);
}

/// Each group moves one column of `in`, which has 3, to the same column of `out`, which has 4.
kernel void columns(global const short *in, global short *out, local short *column, int rows) {
    gather(column, in + get_group_id(0), rows, 3);
    event_t copied = async_work_group_strided_copy(out + get_group_id(0), column, rows, 4, 0);
    wait_group_events(1, &copied);
}
