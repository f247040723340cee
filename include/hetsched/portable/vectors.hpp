// SPDX-License-Identifier: MIT
// OpenCL C's types and operators in C++17, for hetsched-clc's output. NVRTC reads this text too, so
// it includes nothing, and its includer defines HS_FUNCTION. Names that begin hs_ are those that
// hetsched-clc writes. A built program holds its CUDA source and gets this text from the library,
// so whatever any release of hetsched-clc has written must still compile.
#ifndef HETSCHED_PORTABLE_VECTORS_HPP
#define HETSCHED_PORTABLE_VECTORS_HPP

namespace hetsched::portable::language {

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;
using size_t = unsigned long;
using ptrdiff_t = long;

template <typename T> struct Same { using type = T; };
template <typename T> using As = typename Same<T>::type; ///< takes no part in deduction

template <typename T, size_t N> using hs_array = T[N];

/// OpenCL C's char is signed, and NVRTC's is as the host's.
template <bool Signed> struct Char : Same<char> {};
template <> struct Char<false> : Same<signed char> {};
using hs_char = Char<(static_cast<char>(-1) < 0)>::type;

template <int Bytes> struct Integers;
template <> struct Integers<1> {
    using Signed = hs_char;
    using Unsigned = uchar;
};
template <> struct Integers<2> {
    using Signed = short;
    using Unsigned = ushort;
};
template <> struct Integers<4> {
    using Signed = int;
    using Unsigned = uint;
};
template <> struct Integers<8> {
    using Signed = long;
    using Unsigned = ulong;
};
template <typename T> using Signed = typename Integers<sizeof(T)>::Signed;
template <typename T> using Unsigned = typename Integers<sizeof(T)>::Unsigned;

template <typename T> constexpr bool is_real = false;
template <> inline constexpr bool is_real<float> = true;
template <> inline constexpr bool is_real<double> = true;

/// The type in which arithmetic on T wraps, or for a real, T.
template <typename T> struct Wrapping : Same<decltype(Unsigned<T>() + 0U)> {};
template <> struct Wrapping<float> : Same<float> {};
template <> struct Wrapping<double> : Same<double> {};

/// `b`, or 1 if an integer's division by `b` would trap.
template <typename T> HS_FUNCTION constexpr T safe_divisor(T a, T b) {
    if constexpr (is_real<T>) {
        return b;
    } else {
        const bool overflows = T(-1) < 0 && b == T(-1) && a == T(1UL << (8 * sizeof(T) - 1));
        return b == 0 || overflows ? 1 : b;
    }
}
template <typename T> HS_FUNCTION constexpr T hs_quotient(T a, T b) {
    return a / safe_divisor(a, b);
}
template <typename T> HS_FUNCTION constexpr T hs_remainder(T a, T b) {
    return a % safe_divisor(a, b);
}

template <typename T, int N> struct Lanes {
    T all[N];
    HS_FUNCTION constexpr T &operator[](int i) { return all[i]; }
};
template <typename T> struct Lanes<T, 2> {
    T x, y;
    HS_FUNCTION constexpr T &operator[](int i) { return i == 0 ? x : y; }
};
template <typename T> struct Lanes<T, 4> {
    T x, y, z, w;
    HS_FUNCTION constexpr T &operator[](int i) { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

template <typename T, int N> struct Vector;
template <typename T, int N, int... I> struct Selection;

template <typename T> struct Shape {
    using Scalar = T;
    static constexpr int lanes = 1;
};
template <typename T, int N> struct Shape<Vector<T, N>> {
    using Scalar = T;
    static constexpr int lanes = N;
};

/// Sets each lane `i` of a result of type V, and returns it.
#define HS_EACH(V, expression)                                                                     \
    V result{};                                                                                    \
    HS_UNROLL for (int i = 0; i < Shape<V>::lanes; ++i) {                                          \
        result[i] = static_cast<typename Shape<V>::Scalar>(expression);                            \
    }                                                                                              \
    return result

#define HS_ARITHMETIC(X) X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^)
#define HS_TESTS(X) X(==) X(!=) X(<) X(<=) X(>) X(>=) X(&&) X(||)

/// Nothing is aligned beyond 16 bytes, so that a std::vector will do as a buffer.
template <typename T, int N>
struct alignas(sizeof(T) * N > 8 ? 16 : sizeof(T) * (N == 3 ? 4 : N)) Vector
    : Lanes<T, N == 3 ? 4 : N> {
    using Base = Lanes<T, N == 3 ? 4 : N>;
    using Mask = Vector<Signed<T>, N>;

    Vector() = default;

    HS_FUNCTION constexpr explicit Vector(const Base &lanes) : Base(lanes) {}

    HS_FUNCTION constexpr Vector(T each) : Base{} {
        HS_UNROLL for (int i = 0; i < N; ++i) {
            (*this)[i] = each;
        }
    }

    template <typename First, typename Second, typename... Rest>
    HS_FUNCTION constexpr Vector(First first, Second second, Rest... rest) : Base{} {
        static_assert(Shape<First>::lanes + (Shape<Second>::lanes + ... + Shape<Rest>::lanes) == N,
                      "a vector literal needs one value, or one for each component");
        int next = put(put(0, first), second);
        ((next = put(next, rest)), ...);
        static_cast<void>(next);
    }

    template <int I> HS_FUNCTION constexpr T &hs_at() {
        static_assert(I < N, "the vector has no such component");
        return (*this)[I];
    }
    template <int I> HS_FUNCTION constexpr T hs_at() const {
        return Vector(*this).template hs_at<I>();
    }

    /// The results are const, so that an assignment to a part of one is an error.
    template <int... I> HS_FUNCTION constexpr const Vector<T, sizeof...(I)> hs_get() const {
        return {hs_at<I>()...};
    }
    template <int... I> HS_FUNCTION Selection<T, N, I...> hs_set() {
        static_assert(((I < N) && ...), "the vector has no such component");
        return {*this};
    }

    /// `lo`, `hi`, `even` and `odd`: every Stride'th lane of the first or the second half.
    template <int Second, int Stride, bool Set, int... I> HS_FUNCTION decltype(auto) hs_half() {
        constexpr int half = (N + 1) / 2;
        constexpr int count = sizeof...(I);
        if constexpr (count < half) {
            constexpr int first = Second == 0 ? 0 : Stride == 1 ? half : 1;
            return hs_half<Second, Stride, Set, I..., first + count * Stride>();
        } else if constexpr (count == 1) {
            return hs_at<I...>();
        } else if constexpr (Set) {
            return Selection<T, N, I...>{*this};
        } else {
            return static_cast<const Vector<T, count>>(Vector<T, count>((*this)[I]...));
        }
    }
    template <int Second, int Stride, bool Set> HS_FUNCTION auto hs_half() const {
        static_assert(!Set, "the vector is const");
        return Vector(*this).template hs_half<Second, Stride, false>();
    }

#define HS_OPERATOR(op, expression)                                                                \
    friend HS_FUNCTION constexpr Vector operator op(Vector a, Vector b) {                          \
        HS_EACH(Vector, expression);                                                               \
    }                                                                                              \
    friend HS_FUNCTION Vector operator op##=(Vector &a, Vector b) {                                \
        return a = a op b;                                                                         \
    }
    using Wrapped = typename Wrapping<T>::type;
    // clang-format off
    HS_OPERATOR(+, Wrapped(a[i]) + Wrapped(b[i]))
    HS_OPERATOR(-, Wrapped(a[i]) - Wrapped(b[i]))
    HS_OPERATOR(*, Wrapped(a[i]) * Wrapped(b[i]))
    HS_OPERATOR(/, hs_quotient(a[i], b[i]))
    HS_OPERATOR(%, hs_remainder(a[i], b[i]))
    HS_OPERATOR(&, a[i] & b[i])
    HS_OPERATOR(|, a[i] | b[i])
    HS_OPERATOR(^, a[i] ^ b[i])
    // clang-format on
#undef HS_OPERATOR

#define HS_TEST(op)                                                                                \
    friend HS_FUNCTION constexpr Mask operator op(Vector a, Vector b) {                            \
        HS_EACH(Mask, -(a[i] op b[i]));                                                            \
    }
    HS_TESTS(HS_TEST)
#undef HS_TEST

    friend HS_FUNCTION constexpr Vector operator+(Vector a) {
        return a;
    }
    friend HS_FUNCTION constexpr Vector operator-(Vector a) {
        HS_EACH(Vector, -Wrapped(a[i]));
    }
    friend HS_FUNCTION constexpr Vector operator~(Vector a) {
        HS_EACH(Vector, ~a[i]);
    }
    friend HS_FUNCTION constexpr Mask operator!(Vector a) {
        return a == Vector(0);
    }
    friend HS_FUNCTION Vector operator++(Vector &a) {
        return a += 1;
    }
    friend HS_FUNCTION Vector operator--(Vector &a) {
        return a -= 1;
    }
    friend HS_FUNCTION Vector operator++(Vector &a, int) {
        return ++a - 1;
    }
    friend HS_FUNCTION Vector operator--(Vector &a, int) {
        return --a + 1;
    }

  private:
    HS_FUNCTION constexpr int put(int first, T value) {
        (*this)[first] = value;
        return first + 1;
    }
    template <int M> HS_FUNCTION constexpr int put(int first, Vector<T, M> part) {
        HS_UNROLL for (int i = 0; i < M; ++i) {
            (*this)[first + i] = part[i];
        }
        return first + M;
    }
};

/// Several lanes on the left of an assignment.
template <typename T, int N, int... I> struct Selection {
    using Value = Vector<T, sizeof...(I)>;
    Vector<T, N> &whole;

    HS_FUNCTION Value operator=(Value value) const {
        int next = 0;
        ((whole[I] = value[next++]), ...);
        return value;
    }
#define HS_OPERATOR(op)                                                                            \
    HS_FUNCTION Value operator op##=(Value value) const {                                          \
        return *this = Value(whole[I]...) op value;                                                \
    }
    HS_ARITHMETIC(HS_OPERATOR)
#undef HS_OPERATOR
};

#define HS_VECTORS(name, T)                                                                        \
    using name##2 = Vector<T, 2>;                                                                  \
    using name##3 = Vector<T, 3>;                                                                  \
    using name##4 = Vector<T, 4>;                                                                  \
    using name##8 = Vector<T, 8>;                                                                  \
    using name##16 = Vector<T, 16>;
HS_VECTORS(char, hs_char)
HS_VECTORS(uchar, uchar)
HS_VECTORS(short, short)
HS_VECTORS(ushort, ushort)
HS_VECTORS(int, int)
HS_VECTORS(uint, uint)
HS_VECTORS(long, long)
HS_VECTORS(ulong, ulong)
HS_VECTORS(float, float)
HS_VECTORS(double, double)
#undef HS_VECTORS

// OpenCL C takes a shift's count modulo the width, and C++ leaves that undefined. So `a << b` is
// written `a << hs_shift{} << b`, and `a <<= b` is written `a <<= hs_shift{} = b`.
template <typename T> struct Shifted { T value; };
template <typename T> struct Count { T value; };
struct hs_shift {
    template <typename T> HS_FUNCTION constexpr Count<T> operator=(T count) const {
        return {count};
    }
};

#define HS_SHIFT(op)                                                                               \
    template <typename T> HS_FUNCTION constexpr auto operator op(T value, hs_shift) {              \
        return Shifted<decltype(+value)>{+value};                                                  \
    }                                                                                              \
    template <typename T, typename C> HS_FUNCTION constexpr T operator op(Shifted<T> a, C count) { \
        if constexpr (Shape<T>::lanes == 1) {                                                      \
            return a.value op(count & (8 * sizeof(T) - 1));                                        \
        } else if constexpr (Shape<C>::lanes == 1) {                                               \
            HS_EACH(T, a.value[i] op(count &(8 * sizeof a.value[i] - 1)));                         \
        } else {                                                                                   \
            HS_EACH(T, a.value[i] op(count[i] & (8 * sizeof a.value[i] - 1)));                     \
        }                                                                                          \
    }                                                                                              \
    template <typename T, typename C> HS_FUNCTION auto operator op##=(T &a, Count<C> count) {      \
        a = operator op(operator op(a, hs_shift{}), count.value);                                  \
        return a;                                                                                  \
    }
HS_SHIFT(<<)
HS_SHIFT(>>)
#undef HS_SHIFT

/// ?: on a vector of conditions, each of which is its top bit.
template <typename C, typename V> HS_FUNCTION constexpr V hs_choose(C choice, V yes, V no) {
    HS_EACH(V, Signed<typename Shape<C>::Scalar>(choice[i]) < 0 ? yes[i] : no[i]);
}

HS_FUNCTION void hs_clear(void *object, size_t bytes) {
    HS_LIBC(memset)(object, 0, bytes);
}
HS_FUNCTION void hs_copy(void *to, const void *from, size_t bytes) {
    HS_LIBC(memcpy)(to, from, bytes);
}

template <typename To, typename From> HS_FUNCTION To hs_as(From from) {
    static_assert(sizeof(To) == sizeof(From), "as_type needs types of one size");
    To to;
    HS_LIBC(memcpy)(&to, &from, sizeof to);
    return to;
}

#define HS_MEMORY(N)                                                                               \
    template <typename T> HS_FUNCTION Vector<T, N> vload##N(size_t offset, const T *from) {        \
        using V = Vector<T, N>;                                                                    \
        HS_EACH(V, from[offset * (N) + i]);                                                        \
    }                                                                                              \
    template <typename T> HS_FUNCTION void vstore##N(Vector<T, N> value, size_t offset, T *to) {   \
        HS_UNROLL for (int i = 0; i < (N); ++i) {                                                  \
            to[offset * (N) + i] = value[i];                                                       \
        }                                                                                          \
    }
HS_MEMORY(2)
HS_MEMORY(3)
HS_MEMORY(4)
HS_MEMORY(8)
HS_MEMORY(16)
#undef HS_MEMORY

} // namespace hetsched::portable::language

#endif
