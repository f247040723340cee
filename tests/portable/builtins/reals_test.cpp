// SPDX-License-Identifier: MIT
// The maths functions keep to the specification's special values and bounds on errors.
#include "units.hpp"

#include "reals.cl"
#include "reals.cl.hpp"

#include <bit>
#include <climits>
#include <cmath>
#include <numbers>
#include <random>

namespace hetsched::test {
namespace {

using Exact = long double;
constexpr Exact pi = std::numbers::pi_v<Exact>;

Exact sin_pi(Exact a) {
    int half_turns = 0;
    const Exact rest = remquol(a, 1, &half_turns);
    return rest == 0 ? copysignl(0, a) : sinl(pi * rest) * (half_turns % 2 != 0 ? -1 : 1);
}

Exact cos_pi(Exact a) {
    return sin_pi(0.5L - fabsl(remainderl(a, 2)));
}

Exact root(Exact a, int n) {
    if (n == 0 || (a < 0 && n % 2 == 0)) {
        return NAN;
    }
    return copysignl(powl(fabsl(a), 1.0L / n), n % 2 != 0 ? a : 1);
}

Exact power_of_positive(Exact a, Exact b) {
    return a < 0 || std::isnan(b * logl(a)) ? NAN : powl(fabsl(a), b);
}

Exact gamma_sign(Exact a) {
    int sign = 0;
    lgammal_r(a, &sign);
    return std::isnan(a) || (a <= 0 && a == floorl(a)) ? 0 : sign;
}

Exact by_size(Exact a, Exact b, auto comes_first) {
    return std::isnan(b) || comes_first(std::pair(fabsl(a), a), std::pair(fabsl(b), b)) ? a : b;
}

template <typename T> Exact fraction(Exact a) {
    if (a == 0 || std::isinf(a)) {
        return copysignl(0, a);
    }
    return std::min(T(a) - std::floor(T(a)), std::nextafter(T(1), T(0)));
}

Exact quotient(Exact a, Exact b) {
    const Exact part = fmodl(fabsl(a), 128 * fabsl(b));
    const Exact count = roundl((part - remainderl(part, b)) / fabsl(b));
    return std::isnan(count) ? 0 : int(count) % 128 * (std::signbit(a) == std::signbit(b) ? 1 : -1);
}

struct Row {
    std::string call;
    int ulps;
    Exact (*expected)(Exact a, Exact b, int n);
};
#define ROW(call, ulps, expected)                                                                  \
    Row{#call, ulps,                                                                               \
        []([[maybe_unused]] Exact a, [[maybe_unused]] Exact b, [[maybe_unused]] int n) -> Exact {  \
            return expected;                                                                       \
        }},

/// Every pair of some special numbers, and then random ones.
template <typename T> struct Inputs {
    std::vector<T> a, b;
    std::vector<int> n;

    Inputs() {
        using Limits = std::numeric_limits<T>;
        const T last_half = std::ldexp(T(1), Limits::digits - 1) - T(0.5);
        std::vector<T> special;
        for (const T size : std::initializer_list<T>{0,
                                                     Limits::denorm_min(),
                                                     3 * Limits::denorm_min(),
                                                     Limits::min() / 2,
                                                     Limits::min(),
                                                     Limits::epsilon() / 8,
                                                     0.25,
                                                     0.5,
                                                     0.75,
                                                     1,
                                                     1 + Limits::epsilon(),
                                                     1.5,
                                                     2,
                                                     2.5,
                                                     3,
                                                     27,
                                                     127.5,
                                                     1001,
                                                     last_half,
                                                     2 * last_half,
                                                     Limits::max() / 3,
                                                     Limits::max(),
                                                     Limits::infinity(),
                                                     Limits::quiet_NaN()}) {
            special.insert(special.end(), {size, -size});
        }
        constexpr std::array counts{0, 1, -1, 2, -2, 3, -3, 7, 10, -150, 1001, INT_MAX, INT_MIN};
        const auto add = [&](T first, T second) {
            a.push_back(first);
            b.push_back(second);
            n.push_back(counts.at(n.size() % counts.size()));
        };
        for (const T first : special) {
            for (const T second : special) {
                add(first, second);
            }
        }
        std::mt19937_64 random(1); // NOLINT(*-random-generator-seed,cert-*): a failure must recur
        const auto draw = [&](int widest) {
            return std::ldexp(std::uniform_real_distribution<T>(-1, 1)(random),
                              std::uniform_int_distribution(-widest, widest)(random));
        };
        for (const int widest : {1, 8, Limits::max_exponent}) {
            for (int i = 0; i < 1024; ++i) {
                const T first = draw(widest);
                add(first, draw(widest));
            }
        }
    }
};

/// Zeros, infinities and NaNs must be exact, with their signs.
template <typename T> bool is_within(T got, Exact expected, int ulps) {
    using Limits = std::numeric_limits<T>;
    const T rounded = T(expected);
    if (std::isnan(rounded) || std::isnan(got)) {
        return std::isnan(rounded) && std::isnan(got);
    }
    if (ulps == 0 || expected == 0 || std::isinf(rounded)) {
        return got == rounded && std::signbit(got) == std::signbit(rounded);
    }
    const int exponent = std::max(ilogbl(expected) + 1, Limits::min_exponent);
    return fabsl(got - expected) <= ldexpl(ulps, exponent - Limits::digits);
}

/// Where PoCL 3.1 is known to miss the expected values: the signs of some zeros and infinities, the
/// gamma functions near their poles and limits, and the sines of a vector with one large component.
bool pocl_errs(const std::string &call, std::size_t lanes, Exact expected) {
    const auto has = [&](const char *word) { return call.find(word) != std::string::npos; };
    return ((expected == 0 || std::isinf(expected)) && (has("pi(") || has("fract"))) ||
           has("gamma") || (lanes > 1 && has("sincos"));
}

ON_EACH_UNIT(Reals, reals_cl::on_float)

template <typename T>
void check(const portable::Kernel &kernel, std::size_t lanes, const std::vector<Row> &rows) {
    const Inputs<T> in;
    const std::size_t count = in.a.size();
    std::vector<T> out(count * rows.size());
    Reals::run(kernel, count / lanes, in.a, in.b, in.n, out);
    for (std::size_t r = 0; r < rows.size(); ++r) {
        const Row &row = rows[r];
        int failures = 0;
        for (std::size_t i = 0; i < count && failures < 3; ++i) {
            const Exact expected = row.expected(in.a[i], in.b[i], in.n[i]);
            const T got = out[r * count + i];
            // The specification prescribes the results at these arguments.
            const bool is_prescribed =
                row.call.find("pi(") != std::string::npos && (in.a[i] == 0 || std::isinf(in.a[i]));
            if (!is_within(got, expected, is_prescribed ? 0 : row.ulps) &&
                !(Reals::GetParam() == "opencl" && pocl_errs(row.call, lanes, expected))) {
                ++failures;
                ADD_FAILURE() << kernel.name << ": " << row.call << std::hexfloat << " is " << got
                              << " and not " << double(expected) << " for a = " << in.a[i]
                              << ", b = " << in.b[i] << ", n = " << in.n[i];
            }
        }
    }
}

template <typename T> void check(const portable::Kernel &scalar, const portable::Kernel &pairs) {
    check<T>(scalar, 1, {SCALAR(ROW)});
    check<T>(pairs, 2, {LIFTED(ROW)});
}

TEST_P(Reals, Floats) {
    check<float>(reals_cl::on_float, reals_cl::on_float2);
}

TEST_P(Reals, Doubles) {
    check<double>(reals_cl::on_double, reals_cl::on_double2);
}

} // namespace
} // namespace hetsched::test
