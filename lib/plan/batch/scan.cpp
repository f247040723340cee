// SPDX-License-Identifier: MIT
#include "plan/batch/scan.hpp"

#include "plan/batch/batch.hpp"

#include <algorithm>
#include <bit>

#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_AVX3_DL)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plan/batch/scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hetsched::plan::batch::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t most_lanes = 8;
using Doubles = hn::CappedTag<double, most_lanes>;
using Words = hn::RebindToUnsigned<Doubles>;
using Vector = hn::Vec<Doubles>;

HWY_INLINE std::uint64_t bits_of(hn::Mask<Doubles> mask) {
    std::array<std::uint8_t, 8> bytes{};
    hn::StoreMaskBits(Doubles(), mask, bytes.data());
    return bytes[0];
}

/// Calls visit() with each vector of times + load; infinity fills the last vector.
template <typename Visit>
HWY_INLINE void for_each_finish(std::span<const double> times, const double *load, Visit &visit) {
    const Doubles d;
    const std::size_t lanes = hn::Lanes(d);
    std::size_t at = 0;
    for (; at + lanes <= times.size(); at += lanes) {
        visit(hn::Add(hn::LoadU(d, &times[at]), hn::LoadU(d, load + at)));
    }
    if (at < times.size()) {
        std::array<double, most_lanes> tail;
        tail.fill(cannot_run);
        for (std::size_t i = at; i < times.size(); ++i) {
            tail[i - at] = times[i] + load[i];
        }
        visit(hn::LoadU(d, tail.data()));
    }
}

double least_time(std::span<const double> times) {
    const Doubles d;
    Vector least = hn::Set(d, cannot_run);
    auto valid = hn::Eq(least, least);
    std::size_t at = 0;
    for (; at + hn::Lanes(d) <= times.size(); at += hn::Lanes(d)) {
        const Vector time = hn::LoadU(d, &times[at]);
        valid = hn::And(valid, hn::Ge(time, hn::Zero(d)));
        least = hn::Min(least, time);
    }
    double result = hn::AllTrue(d, valid) ? hn::GetLane(hn::MinOfLanes(d, least)) : -1;
    for (const double time : times.subspan(at)) {
        result = time >= 0 ? std::min(result, time) : -1;
    }
    return result;
}

BestTwo best_two(std::span<const double> times, const double *load) {
    const Doubles d;
    const auto none = static_cast<std::uint32_t>(times.size());
    BestTwo best{cannot_run, cannot_run, none, none};
    std::size_t at = 0;
    const auto look_until = [&](std::size_t end) {
        for (; at < end; ++at) {
            const double finish = load[at] + times[at];
            const auto machine = static_cast<std::uint32_t>(at);
            if (finish < best.first) {
                best = {finish, best.first, machine, best.machine};
            } else if (finish < best.second) {
                best.second = finish;
                best.second_machine = machine;
            }
        }
    };
    while (at + hn::Lanes(d) <= times.size()) {
        const Vector finish = hn::Add(hn::LoadU(d, &times[at]), hn::LoadU(d, load + at));
        if (hn::AllFalse(d, hn::Lt(finish, hn::Set(d, best.second)))) {
            at += hn::Lanes(d);
        } else {
            look_until(at + hn::Lanes(d));
        }
    }
    look_until(times.size());
    return best;
}

// Each finish carries its machine in its lowest bits, so that minima need no branch and no second
// register. Clearing those bits again rounds down, which keeps the floor a true bound.
void make_shortlist(std::span<const double> times, const double *load, Shortlist &list) {
    const Doubles d;
    const Words w;
    const std::uint64_t tag_mask = std::bit_ceil(times.size() + most_lanes) - 1;
    const double largest = std::numeric_limits<double>::max();
    const Vector tag_bits = hn::BitCast(d, hn::Set(w, tag_mask));
    const Vector limit = hn::Set(d, largest);

    // The three least of each lane.
    Vector first = limit;
    Vector second = limit;
    Vector third = limit;
    auto tags = hn::Iota(w, 0);
    const auto take = [&](Vector finish) HWY_ATTR {
        const Vector tagged =
            hn::Or(hn::AndNot(tag_bits, hn::Min(finish, limit)), hn::BitCast(d, tags));
        tags = hn::Add(tags, hn::Set(w, hn::Lanes(d)));
        third = hn::Min(third, hn::Max(second, tagged));
        second = hn::Min(second, hn::Max(first, tagged));
        first = hn::Min(first, tagged);
    };
    for_each_finish(times, load, take);

    for (std::size_t place = 0; place < shortlist_length; ++place) {
        const Vector least = hn::MinOfLanes(d, first);
        const auto lane = hn::Eq(first, least);
        first = hn::IfThenElse(lane, second, first);
        second = hn::IfThenElse(lane, limit, second);
        const std::uint64_t machine = std::bit_cast<std::uint64_t>(hn::GetLane(least)) & tag_mask;
        list.machines[place] =
            static_cast<std::uint32_t>(std::min<std::uint64_t>(machine, times.size()));
        list.times[place] = cannot_run;
        if (machine < times.size()) {
            list.times[place] = times[machine];
        }
    }
    list.floor = hn::GetLane(hn::AndNot(tag_bits, hn::MinOfLanes(d, hn::Min(first, third))));
}

/// Lists the machines that finish before `floor`. False if they are too many.
HWY_INLINE bool list_before(double floor, std::span<const double> times, const double *load,
                            Longlist &list) {
    const Doubles d;
    std::size_t count = 0;
    for (std::size_t first = 0; first < times.size(); first += 64) {
        const std::size_t end = std::min<std::size_t>(64, times.size() - first);
        std::uint64_t word = 0;
        std::size_t at = 0;
        for (; at + hn::Lanes(d) <= end; at += hn::Lanes(d)) {
            const Vector finish =
                hn::Add(hn::LoadU(d, &times[first + at]), hn::LoadU(d, load + first + at));
            word |= bits_of(hn::Lt(finish, hn::Set(d, floor))) << at;
        }
        for (; at < end; ++at) {
            word |= std::uint64_t{times[first + at] + load[first + at] < floor} << at;
        }
        if (count + std::popcount(word) > longlist_length) {
            return false;
        }
        for (; word != 0; word &= word - 1, ++count) {
            list.machines[count] = first + std::countr_zero(word);
            list.times[count] = times[list.machines[count]];
        }
    }
    list.count = count;
    list.floor = floor;
    return true;
}

// Picks the floor by sampling: the machines are split into 16 groups, and about 40 machines finish
// before the second latest of the groups' minima. Lower floors are tried if the list overflows.
void make_longlist(std::span<const double> times, const double *load, Longlist &list) {
    const Doubles d;
    std::array<double, 16> best;
    best.fill(cannot_run);
    for (std::size_t first = 0; first + best.size() <= times.size(); first += best.size()) {
        for (std::size_t at = 0; at < best.size(); at += hn::Lanes(d)) {
            const Vector finish =
                hn::Add(hn::LoadU(d, &times[first + at]), hn::LoadU(d, load + first + at));
            hn::StoreU(hn::Min(finish, hn::LoadU(d, &best[at])), d, &best[at]);
        }
    }
    std::sort(best.begin(), best.end());
    for (const double floor : {best[14], best[11], best[5], 0.0}) {
        if (list_before(floor, times, load, list)) {
            return;
        }
    }
}

KeyScan scan_keys(const double *keys, double threshold) {
    const Doubles d;
    Vector highest = hn::LoadU(d, keys);
    std::uint64_t reaching = 0;
    for (std::size_t at = 0; at < block_size; at += hn::Lanes(d)) {
        const Vector key = hn::LoadU(d, keys + at);
        highest = hn::Max(highest, key);
        reaching |= bits_of(hn::Ge(key, hn::Set(d, threshold))) << at;
    }
    return {hn::GetLane(hn::MaxOfLanes(d, highest)), reaching};
}

} // namespace hetsched::plan::batch::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hetsched::plan::batch {

// Highway's own dispatch is in libhwy, which spends milliseconds on timing the clock at every start
// of a program that links it. Its headers are enough.
#if HWY_TARGETS & HWY_AVX2
namespace {
bool has_avx2() {
    static const bool has = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
                            __builtin_cpu_supports("fma");
    return has;
}
} // namespace
#define WIDEST(function) (has_avx2() ? N_AVX2::function : HWY_STATIC_DISPATCH(function))
#else
#define WIDEST(function) HWY_STATIC_DISPATCH(function)
#endif

double least_time(std::span<const double> times) {
    return WIDEST(least_time)(times);
}

BestTwo best_two(std::span<const double> times, const double *load) {
    return WIDEST(best_two)(times, load);
}

void make_shortlist(std::span<const double> times, const double *load, Shortlist &list) {
    WIDEST(make_shortlist)(times, load, list);
}

void make_longlist(std::span<const double> times, const double *load, Longlist &list) {
    WIDEST(make_longlist)(times, load, list);
}

KeyScan scan_keys(const double *keys, double threshold) {
    return WIDEST(scan_keys)(keys, threshold);
}

} // namespace hetsched::plan::batch
#endif
