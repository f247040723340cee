// SPDX-License-Identifier: MIT
// As much of CUDA C++ as lets the host's compiler take a kernel. As in NVRTC, there are no standard
// headers. One thread runs at a time and gives way only at barriers, so atomics need no care.
#include "abi.hpp"

#define __CUDACC_RTC__ 1
#define __CUDA_ARCH__ 800
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define NULL nullptr

using size_t = decltype(sizeof 0);
using ptrdiff_t = long;

#define DOUBLE_VECTORS(name, T)                                                                    \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct name##3 { T x, y, z; };                                                                 \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                  \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                     \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                             \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
DOUBLE_VECTORS(char, signed char)
DOUBLE_VECTORS(uchar, unsigned char)
DOUBLE_VECTORS(short, short)
DOUBLE_VECTORS(ushort, unsigned short)
DOUBLE_VECTORS(int, int)
DOUBLE_VECTORS(uint, unsigned)
DOUBLE_VECTORS(long, long)
DOUBLE_VECTORS(ulong, unsigned long)
DOUBLE_VECTORS(longlong, long long)
DOUBLE_VECTORS(ulonglong, unsigned long long)
DOUBLE_VECTORS(float, float)
DOUBLE_VECTORS(double, double)

extern "C" {
const cuda_double::Thread *double_thread;
alignas(1024) unsigned char double_shared[cuda_double::shared_bytes];
int printf(const char *, ...);
void *memcpy(void *, const void *, size_t);
void *memset(void *, int, size_t);
}
#define threadIdx (double_thread->index)
#define blockIdx (double_thread->block)
#define blockDim (double_thread->block_size)
#define gridDim (double_thread->grid_size)
constexpr int warpSize = cuda_double::warp_size;

namespace cuda_double {

template <typename T> struct Same { using Type = T; };
template <typename T> using Like = typename Same<T>::Type;

template <typename To, typename From> To bits(From from) {
    To to{};
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

/// Keeps the compiler from fusing an operation with the next.
template <typename T> T rounded(T value) {
    asm("" : "+m"(value));
    return value;
}

template <typename T> T replace(T *at, T value) {
    const T old = *at;
    *at = value;
    return old;
}

inline int lane() {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % warp_size;
}

template <typename T> T shuffle(unsigned mask, T value, int from, int width) {
    const auto *values = double_thread->exchange(&mask, bits<unsigned long long>(value));
    return from >= 0 && from / width == lane() / width ? bits<T>(values[from]) : value;
}

template <unsigned... I> struct Indices {};
template <typename... P, unsigned... I> void call(void (*kernel)(P...), void **from, Indices<I...>) {
    kernel(*static_cast<P *>(from[I])...);
}
template <auto kernel, typename... P> constexpr Kernel describe(void (*)(P...)) {
    return {[](void **from) { call(kernel, from, Indices<__integer_pack(unsigned(sizeof...(P)))...>{}); },
            sizeof...(P), {sizeof(P)...}, {alignof(P)...}};
}

struct Time { long seconds, nanoseconds; };
extern "C" int nanosleep(const Time *, Time *);
extern "C" int clock_gettime(int, Time *);

} // namespace cuda_double

inline void __trap() { double_thread->trap(); }
#define assert(condition) ((condition) ? void() : __trap())

/// The clock runs at 1 GHz.
inline long long clock64() {
    cuda_double::Time now;
    cuda_double::clock_gettime(1, &now);
    return now.seconds * 1000000000 + now.nanoseconds;
}
inline void __nanosleep(unsigned time) {
    const cuda_double::Time pause{0, time < 1000000 ? time : 1000000};
    cuda_double::nanosleep(&pause, nullptr);
}

inline void __syncthreads() { double_thread->barrier(false); }
inline int __syncthreads_count(int vote) { return double_thread->barrier(vote); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}

inline void __syncwarp(unsigned mask = ~0u) { double_thread->exchange(&mask, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
    const auto *votes = double_thread->exchange(&mask, vote != 0);
    unsigned ballot = 0;
    for (int i = 0; i < warpSize; ++i)
        ballot |= (mask >> i & votes[i] & 1) << i;
    return ballot;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
#define DOUBLE_SHUFFLE(name, from)                                                                 \
    template <typename T> T name(unsigned mask, T value, int n, int width = warpSize) {            \
        const int lane = cuda_double::lane();                                                      \
        return cuda_double::shuffle(mask, value, from, width);                                     \
    }
DOUBLE_SHUFFLE(__shfl_sync, lane / width * width + (n & (width - 1)))
DOUBLE_SHUFFLE(__shfl_up_sync, lane - n)
DOUBLE_SHUFFLE(__shfl_down_sync, lane + n)
DOUBLE_SHUFFLE(__shfl_xor_sync, lane ^ n)

#define DOUBLE_ATOMIC(name, result)                                                                \
    template <typename T> T atomic##name(T *at, cuda_double::Like<T> value) {                      \
        return cuda_double::replace<T>(at, result);                                                \
    }
DOUBLE_ATOMIC(Add, *at + value)
DOUBLE_ATOMIC(Sub, *at - value)
DOUBLE_ATOMIC(Exch, value)
DOUBLE_ATOMIC(Min, value < *at ? value : *at)
DOUBLE_ATOMIC(Max, value > *at ? value : *at)
DOUBLE_ATOMIC(And, *at & value)
DOUBLE_ATOMIC(Or, *at | value)
DOUBLE_ATOMIC(Xor, *at ^ value)
DOUBLE_ATOMIC(Inc, *at >= value ? 0 : *at + 1)
DOUBLE_ATOMIC(Dec, *at == 0 || *at > value ? value : *at - 1)
template <typename T> T atomicCAS(T *at, cuda_double::Like<T> expected, cuda_double::Like<T> value) {
    return cuda_double::replace<T>(at, *at == expected ? value : *at);
}

template <typename T> T __ldg(const T *at) { return *at; }
template <typename A, typename B> auto min(A a, B b) { return b < a || a != a ? b : a; }
template <typename A, typename B> auto max(A a, B b) { return b > a || a != a ? b : a; }
template <typename T> T abs(T x) { return x <= 0 ? 0 - x : x; }
inline long long llabs(long long x) { return abs(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x != 0 ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x != 0 ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int i = 0; i < 32; ++i)
        reversed |= (x >> i & 1) << (31 - i);
    return reversed;
}
inline int __mulhi(int a, int b) { return 1LL * a * b >> 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return 1ULL * a * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128(a) * b >> 64; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned __int128>(a) * b >> 64;
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned n) {
    return ((1ULL * high << 32 | low) << (n & 31)) >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned n) {
    return (1ULL * high << 32 | low) >> (n & 31);
}
inline int __float_as_int(float x) { return cuda_double::bits<int>(x); }
inline unsigned __float_as_uint(float x) { return cuda_double::bits<unsigned>(x); }
inline float __int_as_float(int x) { return cuda_double::bits<float>(x); }
inline float __uint_as_float(unsigned x) { return cuda_double::bits<float>(x); }
inline long long __double_as_longlong(double x) { return cuda_double::bits<long long>(x); }
inline double __longlong_as_double(long long x) { return cuda_double::bits<double>(x); }

#define DOUBLE_ROUNDED(name, op)                                                                   \
    inline float __f##name##_rn(float a, float b) { return cuda_double::rounded(cuda_double::rounded(a) op cuda_double::rounded(b)); } \
    inline double __d##name##_rn(double a, double b) { return cuda_double::rounded(cuda_double::rounded(a) op cuda_double::rounded(b)); }
DOUBLE_ROUNDED(add, +)
DOUBLE_ROUNDED(sub, -)
DOUBLE_ROUNDED(mul, *)
DOUBLE_ROUNDED(div, /)

// The host's libm stands in for the card's, from which it differs in the last bits.
#define DOUBLE_MATH(name, floats, doubles, arguments)                                              \
    extern "C" float name##f floats;                                                               \
    extern "C" double name doubles;                                                                \
    inline float name floats { return name##f arguments; }
#define DOUBLE_MATH1(name) DOUBLE_MATH(name, (float x), (double), (x))
#define DOUBLE_MATH2(name) DOUBLE_MATH(name, (float x, float y), (double, double), (x, y))
DOUBLE_MATH1(acos) DOUBLE_MATH1(asin) DOUBLE_MATH1(atan) DOUBLE_MATH1(cbrt) DOUBLE_MATH1(ceil)
DOUBLE_MATH1(cos) DOUBLE_MATH1(cosh) DOUBLE_MATH1(erf) DOUBLE_MATH1(erfc) DOUBLE_MATH1(exp)
DOUBLE_MATH1(exp2) DOUBLE_MATH1(expm1) DOUBLE_MATH1(fabs) DOUBLE_MATH1(floor) DOUBLE_MATH1(log)
DOUBLE_MATH1(log10) DOUBLE_MATH1(log1p) DOUBLE_MATH1(log2) DOUBLE_MATH1(rint) DOUBLE_MATH1(round)
DOUBLE_MATH1(sin) DOUBLE_MATH1(sinh) DOUBLE_MATH1(sqrt) DOUBLE_MATH1(tan) DOUBLE_MATH1(tanh)
DOUBLE_MATH1(trunc) DOUBLE_MATH2(atan2) DOUBLE_MATH2(copysign) DOUBLE_MATH2(fmax) DOUBLE_MATH2(fmin)
DOUBLE_MATH2(fmod) DOUBLE_MATH2(hypot) DOUBLE_MATH2(pow) DOUBLE_MATH2(fdim)
DOUBLE_MATH1(acosh) DOUBLE_MATH1(asinh) DOUBLE_MATH1(atanh) DOUBLE_MATH1(exp10) DOUBLE_MATH1(tgamma)
DOUBLE_MATH1(lgamma)
DOUBLE_MATH(fma, (float x, float y, float z), (double, double, double), (x, y, z))
DOUBLE_MATH(ldexp, (float x, int n), (double, int), (x, n))
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
inline float __fdividef(float x, float y) { return x / y; }
template <typename T> bool isnan(T x) { return __builtin_isnan(x); }
template <typename T> bool isinf(T x) { return __builtin_isinf(x); }
template <typename T> bool isfinite(T x) { return __builtin_isfinite(x); }
