// SPDX-License-Identifier: MIT
// Sufferage and Max-Min. Each step picks the task with the highest key: its best finish for
// Max-Min, or the gap to its second best for Sufferage. Loads only rise, so a task's few best
// machines (its shortlist) and a lower bound for the rest (the floor) go on bounding its key. A
// step updates the tasks that list its machine, and a task's list is made again only if its bound
// is no longer exact and could still win. Rounding is monotonic, so the bounds hold in doubles.
#include "plan/batch/parallel_for.hpp"
#include "plan/batch/planner.hpp"
#include "plan/batch/scan.hpp"

#include <algorithm>
#include <bit>

namespace hetsched::plan::batch {
namespace {

/// With this many machines or more, a longlist is much quicker to read than a row.
constexpr std::size_t long_row = 256;

/// One item of the parallel loop is a few microseconds of work. Other threads are worth waking only
/// for several items.
constexpr std::size_t tasks_for_an_item = 32;
constexpr std::size_t tasks_worth_threads = 4 * tasks_for_an_item;

/// Below every key.
constexpr double no_key = -1;

struct Candidate {
    double key = no_key;
    std::uint32_t task = 0;

    [[nodiscard]] bool beats(const Candidate &other) const {
        return key > other.key || (key == other.key && task < other.task);
    }
};

struct Bound {
    double key;
    bool exact; ///< otherwise the true key is at most this
};

template <Rule rule>
[[gnu::always_inline]] inline Bound bound_of(const Shortlist &list, const double *load) {
    const auto finish = [&](std::size_t i) { return load[list.machines[i]] + list.times[i]; };
    // In this form, unlike std::fmin() and std::fmax(), each compiles to one instruction.
    const auto low = [](double x, double y) { return x < y ? x : y; };
    const auto high = [](double x, double y) { return x > y ? x : y; };
    double first = low(finish(0), finish(1));
    double second = high(finish(0), finish(1));
    for (std::size_t i = 2; i < shortlist_length; ++i) {
        second = low(second, high(first, finish(i)));
        first = low(first, finish(i));
    }
    if constexpr (rule == Rule::maxmin) {
        return {first, first <= list.floor};
    }
    // The best machine is either on the list, or else beats `first` by no more than the floor does.
    // If the listed finishes overflow, their difference is a NaN, and high() gives the other.
    return {high(second - first, first - list.floor), second <= list.floor};
}

/// Max-Min or Sufferage, with a shortlist of machines for each task.
template <Rule rule> class ShortlistPlanner final : public Planner {
  public:
    ShortlistPlanner(const Matrix &matrix, const Schedule &so_far)
        : matrix_(matrix), blocks_((matrix.tasks + block_size - 1) / block_size),
          load_(loads_after(matrix, so_far)), lists_(matrix.tasks),
          longlists_(matrix.machines >= long_row ? matrix.tasks : 0),
          keys_(blocks_ * block_size, no_key), exact_(keys_.size()), ceilings_(blocks_, cannot_run),
          tasks_listing_((matrix.machines + 1) * blocks_) {
        load_.push_back(0);
        std::fill_n(keys_.begin(), matrix.tasks, cannot_run);
        for (const Assignment &step : so_far) {
            keys_[step.task] = no_key;
        }
    }

    Assignment next() override {
        const std::uint32_t task = choose();
        const BestTwo best = best_two(row(task), load_.data());
        const Assignment step{task, best.machine, load_[best.machine], best.first};
        keys_[task] = no_key;
        remove_from_index(task);
        if (step.finish != step.start) {
            load_[step.machine] = step.finish;
            update_tasks_listing(step.machine);
        }
        return step;
    }

  private:
    [[nodiscard]] std::span<const double> row(std::size_t task) const {
        return {matrix_.row(task), matrix_.machines};
    }

    /// Prefetches what refresh() reads first.
    [[gnu::always_inline]] void prefetch(std::size_t task) const {
        const auto bytes = longlists_.empty() ? std::as_bytes(row(task))
                                              : std::as_bytes(std::span(&longlists_[task], 1));
        for (std::size_t at = 0; at < bytes.size(); at += 64) {
            __builtin_prefetch(&bytes[at]);
        }
    }

    void remove_from_index(std::uint32_t task) {
        for (const std::size_t machine : lists_[task].machines) {
            tasks_listing_[machine * blocks_ + task / block_size] &= ~(1ULL << task % block_size);
        }
    }

    void add_to_index(std::uint32_t task) {
        for (const std::size_t machine : lists_[task].machines) {
            tasks_listing_[machine * blocks_ + task / block_size] |= 1ULL << task % block_size;
        }
    }

    void update_tasks_listing(std::size_t machine) {
        const double *load = load_.data();
        const Shortlist *lists = lists_.data();
        double *keys = keys_.data();
        std::uint8_t *exact = exact_.data();
        const std::uint64_t *words = &tasks_listing_[machine * blocks_];
        for (std::size_t block = 0; block < blocks_; ++block) {
            double ceiling = ceilings_[block];
            for (std::uint64_t word = words[block]; word != 0; word &= word - 1) {
                const std::size_t task = block * block_size + std::countr_zero(word);
                const Bound bound = bound_of<rule>(lists[task], load);
                keys[task] = bound.key;
                exact[task] = bound.exact ? 1 : 0;
                ceiling = std::max(ceiling, bound.key);
            }
            ceilings_[block] = ceiling;
        }
    }

    /// Keeps the key if the task's shortlist makes it exact.
    bool try_exact_key(std::uint32_t task) {
        const Bound bound = bound_of<rule>(lists_[task], load_.data());
        if (bound.exact) {
            keys_[task] = bound.key;
            exact_[task] = 1;
        }
        return bound.exact;
    }

    bool try_exact_key_from_longlist(std::uint32_t task) {
        const Longlist &from = longlists_[task];
        std::array<double, longlist_length> load;
        for (std::size_t i = 0; i < from.count; ++i) {
            load[i] = load_[from.machines[i]];
        }
        Shortlist &list = lists_[task];
        make_shortlist({from.times.data(), from.count}, load.data(), list);
        for (std::uint32_t &machine : list.machines) {
            machine = machine < from.count ? from.machines[machine] : matrix_.machines;
        }
        list.floor = std::min(list.floor, from.floor);
        return try_exact_key(task);
    }

    /// Makes the task's key exact, in the cheapest way that works. Threads may do so for different
    /// tasks.
    void refresh(std::uint32_t task) {
        if (!longlists_.empty()) {
            if (try_exact_key_from_longlist(task)) {
                return;
            }
            make_longlist(row(task), load_.data(), longlists_[task]);
            if (try_exact_key_from_longlist(task)) {
                return;
            }
        }
        Shortlist &list = lists_[task];
        make_shortlist(row(task), load_.data(), list);
        if (try_exact_key(task)) {
            return;
        }
        // The best finishes are too close for make_shortlist() to tell apart.
        const BestTwo best = best_two(row(task), load_.data());
        const auto spare = static_cast<std::uint32_t>(matrix_.machines);
        list.machines = {best.machine, best.second_machine, spare, spare};
        for (std::size_t i = 0; i < shortlist_length; ++i) {
            list.times[i] = list.machines[i] != spare ? row(task)[list.machines[i]] : cannot_run;
        }
        list.floor = best.second;
        try_exact_key(task);
    }

    /// Raises `best` by the block's exact keys, and notes the bounds that are above it.
    void scan_block(std::size_t block, Candidate &best) {
        const auto first = static_cast<std::uint32_t>(block * block_size);
        if (!Candidate{ceilings_[block], first}.beats(best)) {
            return;
        }
        const KeyScan found = scan_keys(&keys_[first], best.key);
        ceilings_[block] = found.highest;
        for (std::uint64_t word = found.reaching; word != 0; word &= word - 1) {
            const std::uint32_t task = first + std::countr_zero(word);
            const Candidate candidate{keys_[task], task};
            if (!candidate.beats(best)) {
                continue;
            }
            if (exact_[task] != 0) {
                best = candidate;
            } else {
                inexact_.push_back(task);
            }
        }
    }

    void refresh_in_parallel() {
        constexpr std::size_t each = tasks_for_an_item;
        for (const std::uint32_t task : inexact_) {
            remove_from_index(task);
        }
        parallel_.for_each((inexact_.size() + each - 1) / each, [&](std::size_t item) {
            const std::size_t end = std::min((item + 1) * each, inexact_.size());
            for (std::size_t i = item * each; i < end; ++i) {
                prefetch(inexact_[std::min(i + 1, end - 1)]);
                refresh(inexact_[i]);
            }
        });
        for (const std::uint32_t task : inexact_) {
            add_to_index(task);
        }
    }

    std::uint32_t choose() {
        Candidate best;
        inexact_.clear();
        const std::size_t highest = std::ranges::max_element(ceilings_) - ceilings_.begin();
        scan_block(highest, best);
        for (std::size_t block = 0; block < blocks_; ++block) {
            if (block != highest) {
                scan_block(block, best);
            }
        }
        const auto loses = [&](std::uint32_t task) {
            return !Candidate{keys_[task], task}.beats(best);
        };
        std::erase_if(inexact_, loses);
        if (inexact_.size() >= tasks_worth_threads && matrix_.machines >= longlist_length) {
            refresh_in_parallel();
        }
        for (std::size_t i = 0; i < inexact_.size(); ++i) {
            const std::uint32_t task = inexact_[i];
            if (exact_[task] == 0 && !loses(task)) {
                prefetch(inexact_[std::min(i + 1, inexact_.size() - 1)]);
                remove_from_index(task);
                refresh(task);
                add_to_index(task);
            }
            if (!loses(task)) {
                best = {keys_[task], task};
            }
        }
        return best.task;
    }

    Matrix matrix_;
    std::size_t blocks_;
    std::vector<double> load_; ///< with one more, for the unused entries of a shortlist
    std::vector<Shortlist> lists_;
    std::vector<Longlist> longlists_; ///< empty if rows are short
    std::vector<double> keys_;        ///< as Bound::key; no_key once the task is assigned
    std::vector<std::uint8_t> exact_;
    std::vector<double> ceilings_;             ///< for each block, at least its highest key
    std::vector<std::uint64_t> tasks_listing_; ///< for each machine, the set of tasks that list it
    std::vector<std::uint32_t> inexact_;       ///< tasks whose keys are only bounds, and could win
    ParallelFor parallel_;
};

} // namespace

std::unique_ptr<Planner> make_shortlist_planner(Rule rule, const Matrix &matrix,
                                                const Schedule &so_far) {
    if (rule == Rule::maxmin) {
        return std::make_unique<ShortlistPlanner<Rule::maxmin>>(matrix, so_far);
    }
    return std::make_unique<ShortlistPlanner<Rule::sufferage>>(matrix, so_far);
}

} // namespace hetsched::plan::batch
