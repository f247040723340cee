// SPDX-License-Identifier: MIT
// All that hetsched-clc's output for the CPU includes: the language, and the loops that a kernel is
// inlined into. It declares nothing of the C library's, so that a kernel cannot call it.
#pragma once

#include <hetsched/portable/kernel.hpp>

#include <type_traits>
#include <utility>

// Not always_inline: each entry point has the attribute `flatten`, and GCC stops flattening at an
// always_inline function.
#define HS_FUNCTION inline
#define HS_UNROLL _Pragma("GCC unroll 16")
#define HS_LIBC(name) __builtin_##name
#define HS_INFINITY __builtin_inff()
#define HS_NAN __builtin_nanf("")

#ifdef __x86_64__
#define HS_WIDE gnu::target("avx2,fma,bmi,bmi2,popcnt")
#define HS_WIDEST gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,bmi,bmi2,popcnt")
#else
#define HS_WIDE
#define HS_WIDEST
#endif

#ifdef __clang__
#define HS_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define HS_INDEPENDENT _Pragma("GCC ivdep")
#endif

// glibc has vector forms of these, which -lm brings in.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define HS_LIBM(name) libm::name
#define HS_DECLARE(name, ...)                                                                      \
    [[gnu::simd("notinbranch"), gnu::const]] auto name(__VA_ARGS__) noexcept->T __asm__(#name);
// clang-format off
namespace hetsched::portable::libm {
inline namespace floats {
using T = float;
HS_DECLARE(sinf, T) HS_DECLARE(cosf, T) HS_DECLARE(expf, T) HS_DECLARE(logf, T)
HS_DECLARE(powf, T, T)
} // namespace floats
inline namespace doubles {
using T = double;
HS_DECLARE(sin, T) HS_DECLARE(cos, T) HS_DECLARE(exp, T) HS_DECLARE(log, T) HS_DECLARE(pow, T, T)
} // namespace doubles
} // namespace hetsched::portable::libm
// clang-format on
#else
#define HS_LIBM HS_LIBC
#endif

namespace hetsched::portable::language {

HS_FUNCTION int leading_zeros(unsigned long a) {
    return a == 0 ? 64 : __builtin_clzl(a);
}
HS_FUNCTION int set_bits(unsigned long a) {
    return __builtin_popcountl(a);
}
HS_FUNCTION unsigned long high_product_64(unsigned long a, unsigned long b) {
    return static_cast<unsigned long>(static_cast<__uint128_t>(a) * b >> 64);
}

} // namespace hetsched::portable::language

#include <hetsched/portable/vectors.hpp>

#include <hetsched/portable/maths.hpp>

namespace hetsched::portable::language {

/// The running work-item. Its ids are signed, so that the compiler knows that they do not wrap.
struct Item {
    int global[3], local[3], group[3], size[3], groups[3];
    unsigned dimensions;
    Thread *thread;
    bool plain = false;    ///< the kernel's bounds checks are known to pass for this item
    bool trailing = false; ///< they are known to fail

    HS_FUNCTION explicit Item(const Call &call, Thread *on = nullptr)
        : global{}, local{}, group{}, size{known(call.local[0]), known(call.local[1]),
                                           known(call.local[2])},
          groups{known(call.groups[0]), known(call.groups[1]), known(call.groups[2])},
          dimensions(call.dimensions), thread(on) {}

    /// Shows the compiler that a number is not negative.
    HS_FUNCTION static int known(unsigned number) { return static_cast<int>(number & 0x7fffffff); }
};
using hs_item_type = const Item &;

#define HS_QUERY(name, expression, beyond)                                                         \
    HS_FUNCTION size_t name(const Item &item, uint dimension) {                                    \
        const auto of = [&](int d) { return expression; };                                         \
        return dimension == 0   ? of(0)                                                            \
               : dimension == 1 ? of(1)                                                            \
               : dimension == 2 ? of(2)                                                            \
                                : (beyond);                                                        \
    }
HS_QUERY(hs_get_global_id, item.global[d], 0)
HS_QUERY(hs_get_local_id, item.local[d], 0)
HS_QUERY(hs_get_group_id, item.group[d], 0)
HS_QUERY(hs_get_local_size, item.size[d], 1)
HS_QUERY(hs_get_num_groups, item.groups[d], 1)
HS_QUERY(hs_get_global_size, item.groups[d] * item.size[d], 1)

HS_FUNCTION size_t get_global_offset(uint) {
    return 0;
}
HS_FUNCTION uint hs_get_work_dim(const Item &item) {
    return item.dimensions;
}

HS_FUNCTION void hs_barrier(const Item &item, int site, uint) {
    item.thread->site = site;
    item.thread->pass();
}

HS_FUNCTION void mem_fence(uint) {
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

#define HS_ATOMIC(T, name, builtin)                                                                \
    HS_FUNCTION T atomic_##name(volatile T *p, T value) {                                          \
        return builtin(p, value, __ATOMIC_RELAXED);                                                \
    }
#define HS_ATOMIC_BOUND(T, name)                                                                   \
    HS_FUNCTION T atomic_##name(volatile T *p, T value) {                                          \
        T old = __atomic_load_n(p, __ATOMIC_RELAXED);                                              \
        while (name(old, value) != old &&                                                          \
               !__atomic_compare_exchange_n(p, &old, value, true, __ATOMIC_RELAXED,                \
                                            __ATOMIC_RELAXED)) {                                   \
        }                                                                                          \
        return old;                                                                                \
    }
#define HS_ATOMICS(T)                                                                              \
    HS_ATOMIC(T, add, __atomic_fetch_add)                                                          \
    HS_ATOMIC(T, sub, __atomic_fetch_sub)                                                          \
    HS_ATOMIC(T, and, __atomic_fetch_and)                                                          \
    HS_ATOMIC(T, or, __atomic_fetch_or)                                                            \
    HS_ATOMIC(T, xor, __atomic_fetch_xor)                                                          \
    HS_ATOMIC(T, xchg, __atomic_exchange_n)                                                        \
    HS_ATOMIC_BOUND(T, min)                                                                        \
    HS_ATOMIC_BOUND(T, max)                                                                        \
    HS_FUNCTION T atomic_inc(volatile T *p) {                                                      \
        return atomic_add(p, 1);                                                                   \
    }                                                                                              \
    HS_FUNCTION T atomic_dec(volatile T *p) {                                                      \
        return atomic_sub(p, 1);                                                                   \
    }                                                                                              \
    HS_FUNCTION T atomic_cmpxchg(volatile T *p, T expected, T value) {                             \
        return __sync_val_compare_and_swap(p, expected, value);                                    \
    }
HS_ATOMICS(int)
HS_ATOMICS(uint)
HS_ATOMICS(long)
HS_ATOMICS(ulong)

HS_FUNCTION float atomic_xchg(volatile float *p, float value) {
    return hs_as<float>(atomic_xchg(reinterpret_cast<volatile uint *>(p), hs_as<uint>(value)));
}

/// The length of the array for a variable that crosses a barrier. The padding keeps one item's
/// variables in different cache sets.
inline constexpr unsigned hs_frame_items = most_group_items + 16;

template <typename T> constexpr Type hs_type() {
    using Plain = std::conditional_t<std::is_void_v<T>, char, std::remove_cv_t<T>>;
    using Scalar = typename Shape<Plain>::Scalar;
    return {!std::is_arithmetic_v<Scalar> || std::is_void_v<T> ? Type::other
            : is_real<Scalar>                                  ? Type::real
            : std::is_signed_v<Scalar>                         ? Type::signed_integer
                                                               : Type::unsigned_integer,
            sizeof(Scalar), sizeof(Plain), alignof(Plain)};
}

template <typename T> HS_FUNCTION T hs_argument(void *slot) {
    if constexpr (std::is_pointer_v<T>) {
        return static_cast<T>(slot);
    } else if constexpr (std::is_reference_v<T>) {
        return *static_cast<std::remove_reference_t<T> *>(slot);
    } else {
        T value;
        __builtin_memcpy(&value, slot, sizeof value);
        return value;
    }
}

/// Reads the arguments once, so that the loops in `body` can keep them in registers.
template <typename... P, typename Body>
HS_FUNCTION auto with_arguments(void (*)(const Item &, P...), const Call &call, Body body) {
    return [&]<Size... I>(std::index_sequence<I...>) {
        return body(hs_argument<P>(call.slots[I])...);
    }
    (std::index_sequence_for<P...>{});
}

// These compute a kernel's limits. Item::plain is set where the global id along x is below all of
// them.
template <typename T> HS_FUNCTION int hs_below(T bound) {
    return bound <= 0 ? 0 : bound < __INT_MAX__ ? static_cast<int>(bound) : __INT_MAX__;
}
template <typename T> HS_FUNCTION int hs_if_positive(T bound) {
    return bound <= 0 ? 0 : __INT_MAX__;
}

/// Calls `body(row)` for each row of a block of `extent` items that starts at the item's group.
/// `row` is the index of its first item in the block. Once `body` returns true, `rest` takes its
/// place until the next plane.
template <typename Body, typename Rest>
HS_FUNCTION void each_row(Item &item, const int (&extent)[3], Body body, Rest rest) {
    int z = 0;
    do { // no extent is 0
        item.local[2] = z;
        item.global[2] = item.group[2] * item.size[2] + z;
        int y = 0;
        const auto next_row = [&] {
            item.local[1] = y;
            item.global[1] = item.group[1] * item.size[1] + y;
            return (long{z} * extent[1] + y++) * extent[0];
        };
        while (!body(next_row()) && y < extent[1]) {
        }
        while (y < extent[1]) {
            rest(next_row());
        }
    } while (++z < extent[2]);
}

/// Calls `body(index)` for a row's items from `begin` to before `end`. `Independent` lets the
/// compiler vectorise across items. It must be false if they have private arrays, which the lanes
/// would then share.
template <bool Independent, typename Body>
HS_FUNCTION void each_item(Item &item, long row, int begin, int end, Body body) {
    const int first = Item::known(item.group[0] * item.size[0] + begin);
    const auto run = [&](int global, int local) {
        item.global[0] = global;
        item.local[0] = local;
        body(row + local);
    };
    if constexpr (Independent) {
        HS_INDEPENDENT for (int x = first, i = Item::known(begin); i < end; ++x, ++i) {
            run(x, i);
        }
    } else {
        for (int x = first, i = Item::known(begin); i < end; ++x, ++i) {
            run(x, i);
        }
    }
}

/// Calls `body()` for each group, until it returns false.
template <typename Body> HS_FUNCTION void each_group(Item &item, const Box box, Body body) {
    for (unsigned z = 0; z < box.count[2]; ++z) {
        item.group[2] = Item::known(box.first[2] + z);
        for (unsigned y = 0; y < box.count[1]; ++y) {
            item.group[1] = Item::known(box.first[1] + y);
            for (unsigned x = 0; x < box.count[0]; ++x) {
                item.group[0] = Item::known(box.first[0] + x);
                if (!body()) {
                    return;
                }
            }
        }
    }
}

/// Runs a kernel that has no barrier. If it never reads a local or group id, the whole box runs as
/// one group.
template <auto Function, bool Independent, bool SeesGroups, typename... Limits>
HS_FUNCTION Stop hs_loops(const Call &call, Box box, Limits... limits) {
    with_arguments(Function, call, [&](auto &&...arguments) {
        Item item(call);
        int extent[3];
        HS_UNROLL for (int d = 0; d < 3; ++d) {
            extent[d] = item.size[d] * Item::known(SeesGroups ? 1 : std::exchange(box.count[d], 1));
        }
        const auto run = [&](long) { Function(item, arguments...); };
        each_group(item, box, [&] {
            const int first = Item::known(item.group[0] * item.size[0]);
            int plain = extent[0];
            ((plain = min(plain, max(limits - first, 0))), ...);
            const auto run_row = [&](long row) {
                item.plain = true;
                each_item<Independent>(item, row, 0, plain, run);
                item.plain = false;
                if constexpr (sizeof...(Limits) != 0) {
                    each_item<false>(item, row, plain, extent[0], run);
                }
                return false;
            };
            each_row(item, extent, run_row, [](long) {});
            return true;
        });
    });
    return {};
}

/// Kernel::wide of a kernel that also has code for AVX-512. Where a row does not fill those
/// vectors, its last items might run one at a time.
template <auto Wide, auto Widest> Stop hs_widest_loops(const Call &call, const Box &box) {
#ifdef __x86_64__
    if (call.local[0] % 16 == 0 && __builtin_cpu_supports("avx512vl") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
        return Widest(call, box);
    }
#endif
    return Wide(call, box);
}

/// The body of a work-item's user-level thread. The kernel's end acts as one more barrier, during
/// which the worker sets the next group.
template <auto Function> HS_FUNCTION void hs_thread(Thread::Transfer start) {
    Thread &thread = *Thread::arrive(start).next;
    with_arguments(Function, *thread.call, [&](auto &&...arguments) {
        for (Item item(*thread.call, &thread);; hs_barrier(item, 0, 0)) {
            HS_UNROLL for (int d = 0; d < 3; ++d) {
                item.group[d] = Item::known(thread.group[d]);
                item.local[d] = thread.id[d];
                item.global[d] = item.group[d] * item.size[d] + item.local[d];
            }
            Function(item, arguments...);
        }
    });
}

} // namespace hetsched::portable::language

#include <hetsched/portable/regions.hpp>
