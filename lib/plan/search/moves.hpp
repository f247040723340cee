// SPDX-License-Identifier: MIT
// Small random changes that keep a sequence valid.
#pragma once

#include "plan/random.hpp"
#include "plan/search/sequence.hpp"

namespace hetsched::plan::search {

/// How freely steps choose their units.
enum class Placement {
    automatic, ///< all have any_unit, and only the order changes
    mixed,     ///< most have any_unit
    fixed,     ///< none has any_unit
};

/// Applies random moves to a sequence, for annealing.
class Mover {
  public:
    Mover(const Workload &workload, const Dag &dag, Random &random);

    /// False if the move that was drawn changes nothing worth decoding.
    bool change(Sequence &sequence, Placement placement);

  private:
    /// The positions, both included, that a step can take without passing a dependency.
    struct Window {
        std::size_t first;
        std::size_t last;
    };

    void mark_neighbours(TaskId task);
    Window window(const Sequence &sequence, std::size_t at);
    UnitId other_unit(const Step &step);

    bool shift(Sequence &sequence, std::size_t at);
    bool drag(Sequence &sequence, std::size_t at);
    bool reassign(Sequence &sequence, std::size_t at);
    bool exchange(Sequence &sequence, std::size_t at);
    bool exchange_tails(Sequence &sequence, std::size_t at);
    bool move_cluster(Sequence &sequence, std::size_t at);
    bool split(Sequence &sequence, std::size_t at);
    bool recut(Sequence &sequence, std::size_t at);

    const Workload &workload_;
    const Dag &dag_;
    Random &random_;
    bool divisible_;
    bool transfers_;
    std::vector<std::uint64_t> marks_; ///< for each task: it is marked if this equals `mark_`
    std::uint64_t mark_ = 0;
    Sequence dragged_;
};

} // namespace hetsched::plan::search
