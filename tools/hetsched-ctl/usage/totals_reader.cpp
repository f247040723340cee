// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/totals_reader.hpp"

namespace hetsched::ctl::usage {
namespace {

/// Reading one total takes about a microsecond, so whole lists cost about 0.03% of a core.
constexpr std::chrono::milliseconds pause_for_each_total(3);
constexpr std::chrono::milliseconds longest_pause = std::chrono::seconds(45);
constexpr std::chrono::minutes active_for(5);

} // namespace

TotalsReader::List TotalsReader::read(Host &host, bool wants_whole, Clock::time_point now) {
    List list{.totals = {}, .is_whole = wants_whole || now >= next_whole_};
    list.totals = list.is_whole ? host.totals() : read_active(host);
    if (list.is_whole) {
        next_whole_ = now + std::min(pause_for_each_total * std::ssize(list.totals), longest_pause);
        first_new_ = 0; // the host may be another
    }
    for (const hetsched_total &total : list.totals) {
        if ((total.flags & HETSCHED_TOTAL_IDLE) == 0) {
            active_[total.id] = now;
        }
        first_new_ = std::max<std::uint64_t>(first_new_, total.id + 1);
    }
    std::erase_if(active_, [&](const auto &entry) { return now - entry.second > active_for; });
    return list;
}

std::vector<hetsched_total> TotalsReader::read_active(Host &host) const {
    std::vector<hetsched_total> totals;
    std::array<hetsched_total, 16> page{};
    auto arg = detail::sized<hetsched_list>();
    arg.what = HETSCHED_LIST_TOTALS;
    arg.record_size = sizeof(hetsched_total);
    arg.records = reinterpret_cast<std::uintptr_t>(page.data());
    do {
        // The cursor of this list is the least id to return.
        const auto next = active_.lower_bound(arg.cursor);
        arg.cursor = std::max<std::uint64_t>(
            arg.cursor, next != active_.end() ? std::min(next->first, first_new_) : first_new_);
        arg.count = page.size();
        host.check(host.call(HETSCHED_LIST, arg), "read the totals");
        totals.insert(totals.end(), page.begin(), page.begin() + arg.count);
    } while (arg.cursor != 0);
    return totals;
}

} // namespace hetsched::ctl::usage
