// SPDX-License-Identifier: MIT
#include "plan/schedule.hpp"

namespace hetsched::plan {

void sort_by_time(std::span<Piece> pieces) {
    std::ranges::stable_sort(pieces, [](const Piece &a, const Piece &b) {
        return a.start != b.start ? a.start < b.start : a.finish < b.finish;
    });
}

std::vector<double> utilisation(const Workload &workload, const Schedule &schedule) {
    std::vector<double> shares(workload.units);
    for (const Piece &piece : schedule.pieces) {
        shares[piece.unit] += piece.finish - piece.start;
    }
    const double makespan = schedule.makespan();
    for (double &share : shares) {
        share = makespan > 0 ? std::min(share / makespan, 1.0) : 0;
    }
    return shares;
}

std::size_t migrations(const Workload &workload, const Schedule &schedule) {
    const auto nowhere = static_cast<UnitId>(workload.units);
    std::vector<UnitId> last(workload.tasks, nowhere);
    std::size_t count = 0;
    for (const Piece &piece : schedule.pieces) {
        count += last[piece.task] != nowhere && last[piece.task] != piece.unit ? 1 : 0;
        last[piece.task] = piece.unit;
    }
    return count;
}

} // namespace hetsched::plan
