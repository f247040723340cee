// SPDX-License-Identifier: MIT
// The part of cpu.hpp that runs a kernel with barriers as loops over its work-items.
#pragma once

#include <hetsched/portable/cpu.hpp>

namespace hetsched::portable::language {

/// Where a row's tests of ids change their results. Each test compares a number that rises by 1
/// from item to item, and is `id` for the first, with a bound.
struct Leading {
    int plain; ///< before this item, every `<`, `<=` and `==` is true, and their opposites false
    int mixed; ///< from this one on, it is the other way round
    bool in_order = true; ///< in the plane's later rows, no id is lower and no bound differs

    template <typename T> HS_FUNCTION void below(T id, T bound) {
        note(id, distance(id, bound), distance(id, bound));
    }
    template <typename T> HS_FUNCTION void up_to(T id, T bound) {
        const int count = id > bound ? 0 : distance(id, bound) + 1;
        note(id, count, count);
    }
    template <typename T> HS_FUNCTION void at(T id, T bound) {
        note(id, id == bound ? 1 : 0, id > bound ? 0 : distance(id, bound) + 1);
    }

  private:
    template <typename T> HS_FUNCTION static int distance(T id, T bound) {
        const ulong apart = static_cast<ulong>(bound) - static_cast<ulong>(id);
        return bound <= id ? 0 : static_cast<int>(min(apart, ulong{most_group_items}));
    }
    template <typename T> HS_FUNCTION void note(T id, int all_true, int any_true) {
        const bool may_wrap = id > __INT_MAX__ - static_cast<T>(most_group_items);
        plain = min(plain, may_wrap ? 0 : all_true);
        mixed = max(mixed, may_wrap ? __INT_MAX__ : any_true);
    }
};

/// What Regions::hs_outline() returns if a row's items may stop at different sites.
inline constexpr int hs_anywhere = -1;

template <typename Regions>
concept has_tests = Regions::hs_has_tests;

/// Runs a row from one site to the next, and passes to `stopped` each site at which an item stops.
/// Regions::hs_outline<Site>(), if there is one, follows the path that all the items take, and
/// reports the tests on it. Returns true if the plane's later rows have only trailing items, which
/// stop where these did.
template <bool Independent, typename Regions, int Site, typename Uniform, typename Stopped,
          typename... Arguments>
HS_FUNCTION bool run_row(Item &item, long row, typename Regions::hs_Frames &frames,
                         const Uniform &before, Uniform &after, Stopped stopped,
                         Arguments &...arguments) {
    const auto run = [&](long index, Uniform &next) {
        return Regions::template hs_run<Site>(item, frames, index, before, next, arguments...);
    };
    const int count = item.size[0];
    Leading leading{0, count, false};
    if constexpr (requires { Regions::hs_has_tests; }) {
        item.local[0] = 0;
        item.global[0] = Item::known(item.group[0] * count);
        Leading found{count, 0};
        const int site = Regions::template hs_outline<Site>(item, found, frames, row, before, after,
                                                            arguments...);
        if (site != hs_anywhere) {
            leading = {found.plain, min(max(found.mixed, found.plain), count), found.in_order};
            stopped(site);
            const auto run_known = [&](long index) {
                Uniform unused;
                run(index, unused);
            };
            item.plain = true;
            each_item<Independent>(item, row, 0, leading.plain, run_known);
            item.plain = false;
            item.trailing = true;
            each_item<Independent>(item, row, leading.mixed, count, run_known);
            item.trailing = false;
        }
    }
    each_item<Independent>(item, row, leading.plain, leading.mixed,
                           [&](long index) { stopped(run(index, after)); });
    return leading.in_order && leading.mixed == 0;
}

/// `OneRow` promises that a group has no height or depth.
template <bool Independent, typename Regions, bool OneRow, int... Sites, typename... Arguments>
HS_FUNCTION Stop run_groups(const Call &call, const Box &box, Arguments &...arguments) {
    Item item(call);
    auto &frames = *static_cast<typename Regions::hs_Frames *>(call.frames);
    const int extent[3] = {item.size[0], OneRow ? 1 : item.size[1], OneRow ? 1 : item.size[2]};
    typename Regions::hs_Uniform after{};
    Stop stop;
    const auto region = [&]<int Site>() {
        const auto before = after;
        int lowest = __INT_MAX__;
        int highest = 0;
        const auto stopped = [&](int site) {
            lowest = min(lowest, site);
            highest = max(highest, site);
        };
        const auto row = [&](long first) {
            const bool rest_trail = run_row<Independent, Regions, Site>(
                item, first, frames, before, after, stopped, arguments...);
            return has_tests<Regions> && !OneRow && rest_trail;
        };
        each_row(item, extent, row, [&](long first) {
            if constexpr (has_tests<Regions> && !OneRow) {
                item.trailing = true;
                each_item<Independent>(item, first, 0, extent[0], [&](long index) {
                    typename Regions::hs_Uniform unused;
                    Regions::template hs_run<Site>(item, frames, index, before, unused,
                                                   arguments...);
                });
                item.trailing = false;
            }
        });
        stop.lowest = lowest;
        stop.highest = highest;
        return true;
    };
    each_group(item, box, [&] {
        region.template operator()<0>();
        while (stop.lowest == stop.highest && stop.lowest != 0) {
            static_cast<void>(
                ((stop.lowest == Sites && region.template operator()<Sites>()) || ...));
        }
        return stop.highest == 0;
    });
    HS_UNROLL for (int d = 0; d < 3; ++d) {
        stop.group[d] = item.group[d];
    }
    return stop;
}

/// Runs a kernel that is divided into regions at its barriers. Regions::hs_run<Site>() runs one
/// item from that barrier, or from the start for site 0, and returns the site at which it stops.
/// Variables that differ between items live in Regions::hs_Frames; the others are read from one
/// Regions::hs_Uniform and written to the next.
template <auto Function, bool Independent, typename Regions, int... Sites>
HS_FUNCTION Stop hs_regions(const Call &call, const Box &box) {
    return with_arguments(Function, call, [&](auto &&...arguments) {
        // Regions with tests may have little to do, and the loops over rows would then show. A
        // second copy of many regions would take long to compile.
        if constexpr (sizeof...(Sites) <= 4 && has_tests<Regions>) {
            if (call.local[1] == 1 && call.local[2] == 1) {
                return run_groups<Independent, Regions, true, Sites...>(call, box, arguments...);
            }
        }
        return run_groups<Independent, Regions, false, Sites...>(call, box, arguments...);
    });
}

} // namespace hetsched::portable::language
