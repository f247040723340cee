// SPDX-License-Identifier: MIT
// Atomic functions on reals and on 64 bits. Every sum here is exact, so its order does not matter.

/// Each work-item updates the four cells with its own value. `tickets` shows what add returned.
#define REALS(T, prefix)                                                                           \
    kernel void global_##T(global const T *in, global T *cells, global int *tickets) {             \
        const T value = in[get_global_id(0)];                                                      \
        atomic_inc(&tickets[(int)prefix##add(&cells[0], 1)]);                                      \
        prefix##sub(&cells[1], value);                                                             \
        prefix##min(&cells[2], value);                                                             \
        prefix##max(&cells[3], value);                                                             \
    }                                                                                              \
    kernel void local_##T(global const T *in, global T *cells, global int *tickets) {              \
        local T own[4], first;                                                                     \
        const T value = in[get_global_id(0)];                                                      \
        if (get_local_id(0) == 0) {                                                                \
            own[0] = own[1] = 0;                                                                   \
            own[2] = own[3] = NAN;                                                                 \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        const T place = prefix##add(own, 1);                                                       \
        prefix##add(own + 1, value);                                                               \
        prefix##min(own + 2, value);                                                               \
        prefix##max(own + 3, value);                                                               \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        if (get_local_id(0) == 0) {                                                                \
            first = prefix##add(&cells[0], own[0]);                                                \
            prefix##sub(&cells[1], own[1]);                                                        \
            prefix##min(&cells[2], own[2]);                                                        \
            prefix##max(&cells[3], own[3]);                                                        \
        }                                                                                          \
        barrier(CLK_LOCAL_MEM_FENCE);                                                              \
        atomic_inc(&tickets[(int)(first + place)]);                                                \
    }                                                                                              \
    kernel void in_turn_##T(global T *cell, global T *out) {                                       \
        *out++ = prefix##xchg(cell, 0);                                                            \
        *out++ = prefix##min(cell, -0.0f);                                                         \
        *out++ = prefix##min(cell, 0);                                                             \
        *out++ = prefix##cmpxchg(cell, 0, 5);                                                      \
        *out++ = prefix##max(cell, 0);                                                             \
        *out++ = prefix##max(cell, NAN);                                                           \
        *out++ = prefix##cmpxchg(cell, 0, INFINITY);                                               \
        *out++ = prefix##sub(cell, INFINITY);                                                      \
        *out++ = prefix##add(cell, 1);                                                             \
        *out++ = prefix##max(cell, -3);                                                            \
        *out++ = *cell;                                                                            \
    }
REALS(float, atomic_)
REALS(double, atom_)

kernel void contend(global float *floats, global double *doubles, int rounds) {
    for (int i = 0; i < rounds; ++i) {
        atomic_add(floats, 1);
        atomic_sub(doubles, 1);
    }
}

/// The same few operations in global and in local memory, with both prefixes.
#define WIDE(cells, value)                                                                         \
    atom_add(&cells[0], value);                                                                    \
    atomic_sub(&cells[1], value);                                                                  \
    atom_min(&cells[2], value);                                                                    \
    atomic_max(&cells[3], value);                                                                  \
    atom_or(&cells[4], value);                                                                     \
    atomic_xor(&cells[5], value);                                                                  \
    atom_and(&cells[6], ~value);                                                                   \
    atomic_inc(&cells[7]);                                                                         \
    atom_dec(&cells[8]);                                                                           \
    atom_add(&cells[9], atomic_xchg(&cells[10], value));                                           \
    for (long seen = 0, old; (old = atomic_cmpxchg(&cells[11], seen, seen + value)) != seen;)      \
        seen = old;

kernel void global_long(global const long *in, global long *cells) {
    const long value = in[get_global_id(0)];
    WIDE(cells, value)
}

/// It is launched as one group.
kernel void local_long(global const long *in, global long *cells) {
    local long own[12];
    const size_t i = get_global_id(0);
    const long value = in[i];
    if (i < 12)
        own[i] = cells[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    WIDE(own, value)
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < 12)
        cells[i] = own[i];
}

// Plain OpenCL C has no sum of floats, so kernels bring their own. One may have a built-in's name,
// and is then the one that is called.
void atom_xor(volatile global float *to, float value) {
    union {
        uint bits;
        float real;
    } old, sum;
    do {
        old.real = *to;
        sum.real = old.real + value;
    } while (atomic_cmpxchg((volatile global uint *)to, old.bits, sum.bits) != old.bits);
}

kernel void by_hand(global const float *in, global float *floats, global double *doubles) {
    const float value = in[get_global_id(0)];
    atom_xor(&floats[0], value);
    for (float carried = value; carried != 0;)
        carried = atomic_xchg(&floats[1], atomic_xchg(&floats[1], 0.0f) + carried);
    ulong old;
    do {
        old = as_ulong(*doubles);
    } while (atom_cmpxchg((global ulong *)doubles, old, as_ulong(as_double(old) + value)) != old);
}
