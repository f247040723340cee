// SPDX-License-Identifier: MIT
// Comes before every source on CUDA, and is followed by vectors.hpp and the headers in builtins/.
#define HS_FUNCTION __device__ inline
#define HS_UNROLL _Pragma("unroll")
#define HS_LIBC(name) ::name
#define HS_LIBM(name) ::name
// Unlike the next two, these can initialise a constant.
#define HS_INFINITY (1.0f / 0.0f)
#define HS_NAN (0.0f / 0.0f)
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#endif

extern __shared__ __align__(16) unsigned char hs_shared[];

/// A piece of a launch, laid out as on OpenCL.
struct hs_piece {
    unsigned first[3], idle, groups[3], dimensions;
};

/// Outside the namespace, where lgamma is CUDA's own.
template <typename T> HS_FUNCTION T log_gamma(T a) {
    return lgamma(a);
}

namespace hetsched::portable::language {

using hs_item_type = const hs_piece &;

#define HS_QUERY(name, x, y, z, beyond)                                                            \
    HS_FUNCTION unsigned long name(hs_item_type piece, unsigned d) {                               \
        return d == 0 ? (x) : d == 1 ? (y) : d == 2 ? (z) : (beyond);                              \
    }
HS_QUERY(hs_get_local_id, threadIdx.x, threadIdx.y, threadIdx.z, 0)
HS_QUERY(hs_get_local_size, blockDim.x, blockDim.y, blockDim.z, 1)
HS_QUERY(hs_get_num_groups, piece.groups[0], piece.groups[1], piece.groups[2], 1)
HS_QUERY(hs_get_group_id, piece.first[0] + blockIdx.x, piece.first[1] + blockIdx.y,
         piece.first[2] + blockIdx.z, 0)

HS_FUNCTION unsigned long hs_get_global_id(hs_item_type piece, unsigned d) {
    return unsigned(hs_get_group_id(piece, d) * hs_get_local_size(piece, d) +
                    hs_get_local_id(piece, d));
}
HS_FUNCTION unsigned long hs_get_global_size(hs_item_type piece, unsigned d) {
    return unsigned(hs_get_num_groups(piece, d) * hs_get_local_size(piece, d));
}
HS_FUNCTION unsigned long get_global_offset(unsigned) {
    return 0;
}
HS_FUNCTION unsigned hs_get_work_dim(hs_item_type piece) {
    return piece.dimensions;
}

// The CUDA source in a program that was built with 1.0.0 names these.
enum { CLK_LOCAL_MEM_FENCE = 1, CLK_GLOBAL_MEM_FENCE = 2 };

HS_FUNCTION void hs_barrier(hs_item_type, int, unsigned) {
    __syncthreads();
}
HS_FUNCTION void mem_fence(unsigned) {
    __threadfence();
}

HS_FUNCTION int leading_zeros(unsigned long a) {
    return __clzll(static_cast<long long>(a));
}
HS_FUNCTION int set_bits(unsigned long a) {
    return __popcll(a);
}
HS_FUNCTION unsigned long high_product_64(unsigned long a, unsigned long b) {
    return __umul64hi(a, b);
}

#define HS_ATOMIC(T, name, builtin)                                                                \
    HS_FUNCTION T name(volatile T *p, T value) { return builtin(const_cast<T *>(p), value); }
#define HS_ATOMICS(T)                                                                              \
    HS_ATOMIC(T, atomic_add, atomicAdd)                                                            \
    HS_ATOMIC(T, atomic_sub, atomicSub)                                                            \
    HS_ATOMIC(T, atomic_and, atomicAnd)                                                            \
    HS_ATOMIC(T, atomic_or, atomicOr)                                                              \
    HS_ATOMIC(T, atomic_xor, atomicXor)                                                            \
    HS_ATOMIC(T, atomic_xchg, atomicExch)                                                          \
    HS_ATOMIC(T, atomic_min, atomicMin)                                                            \
    HS_ATOMIC(T, atomic_max, atomicMax)                                                            \
    HS_FUNCTION T atomic_inc(volatile T *p) { return atomic_add(p, 1); }                           \
    HS_FUNCTION T atomic_dec(volatile T *p) { return atomic_sub(p, 1); }                           \
    HS_FUNCTION T atomic_cmpxchg(volatile T *p, T expected, T value) {                             \
        return atomicCAS(const_cast<T *>(p), expected, value);                                     \
    }
HS_ATOMICS(int)
HS_ATOMICS(unsigned)
HS_ATOMIC(float, atomic_xchg, atomicExch)

// Under contention, these are far faster than a loop. In global memory, the float forms treat a
// subnormal number as zero.
#define HS_ATOMIC_SUMS(T)                                                                          \
    HS_ATOMIC(T, atomic_add, atomicAdd)                                                            \
    HS_FUNCTION T atomic_sub(volatile T *p, T value) { return atomic_add(p, -value); }
HS_ATOMIC_SUMS(float)
#if __CUDA_ARCH__ >= 600
HS_ATOMIC_SUMS(double)
#endif

// CUDA has these on 64 bits only as `long long`, and most only without a sign.
#define HS_ATOMIC_64(T, name, builtin, As)                                                         \
    HS_FUNCTION T name(volatile T *p, T value) { return builtin((As *)p, (As)value); }
#define HS_ATOMICS_64(T, Ordered)                                                                  \
    HS_ATOMIC_64(T, atomic_add, atomicAdd, Bits64)                                                 \
    HS_ATOMIC_64(T, atomic_and, atomicAnd, Bits64)                                                 \
    HS_ATOMIC_64(T, atomic_or, atomicOr, Bits64)                                                   \
    HS_ATOMIC_64(T, atomic_xor, atomicXor, Bits64)                                                 \
    HS_ATOMIC_64(T, atomic_xchg, atomicExch, Bits64)                                               \
    HS_ATOMIC_64(T, atomic_min, atomicMin, Ordered)                                                \
    HS_ATOMIC_64(T, atomic_max, atomicMax, Ordered)                                                \
    HS_FUNCTION T atomic_sub(volatile T *p, T value) { return atomic_add(p, -Bits64(value)); }     \
    HS_FUNCTION T atomic_inc(volatile T *p) { return atomic_add(p, 1); }                           \
    HS_FUNCTION T atomic_dec(volatile T *p) { return atomic_sub(p, 1); }                           \
    HS_FUNCTION T atomic_cmpxchg(volatile T *p, T expected, T value) {                             \
        return atomicCAS((Bits64 *)p, Bits64(expected), Bits64(value));                            \
    }
using Bits64 = unsigned long long;
HS_ATOMICS_64(long, long long)
HS_ATOMICS_64(unsigned long, Bits64)

} // namespace hetsched::portable::language
