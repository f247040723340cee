// SPDX-License-Identifier: MIT
// Min-Min. A machine's load never changes the order of its tasks, so each machine has a queue by
// time. Most tasks go elsewhere before they come to the front, so a queue is only distributed into
// buckets at first, and what is left of a bucket is sorted when the front reaches it.
#include "plan/batch/parallel_for.hpp"
#include "plan/batch/planner.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace hetsched::plan::batch {
namespace {

/// The machines whose times share a cache line.
constexpr std::size_t columns_at_once = 8;
constexpr std::size_t entries_worth_threads = 1 << 17;

/// Marks the last task of a bucket.
constexpr std::uint32_t bucket_end = 1U << 31;

/// Times are not negative, so their bits are in the same order as they are. The sum turns -0 to 0.
std::uint64_t bits_of(double time) {
    return std::bit_cast<std::uint64_t>(time + 0.0);
}

struct Entry {
    double time;
    std::uint32_t task;

    bool operator<(const Entry &other) const {
        return time < other.time || (time == other.time && task < other.task);
    }
};

struct Queue {
    std::vector<Entry> front; ///< sorted
    std::size_t head = 0;
    std::span<const std::uint32_t> buckets; ///< the tasks after those
};

/// A machine's best task when it was last computed. Its finish can only have become later since.
struct QueueHead {
    double finish;
    std::uint32_t task;
    std::uint32_t machine;

    bool operator<(const QueueHead &other) const {
        return finish != other.finish ? finish < other.finish
               : task != other.task   ? task < other.task
                                      : machine < other.machine;
    }
};

/// A counting sort by the leading bits. Returns the part of `order` that the machine can run.
std::span<const std::uint32_t> bucket_sort(std::span<std::uint64_t> column, std::uint32_t *order,
                                           std::vector<std::uint32_t> &starts) {
    const std::uint64_t never = bits_of(cannot_run);
    std::uint64_t low = never;
    std::uint64_t high = 0;
    for (const std::uint64_t bits : column) {
        low = std::min(low, bits == 0 ? never : bits);
        high = std::max(high, bits == never ? 0 : bits);
    }
    low = std::min(low, high);
    const auto shift = static_cast<unsigned>(std::bit_width((high - low) / column.size()));

    // The first bucket is for zeros, and the last for tasks that cannot run.
    const std::uint64_t last = ((high - low) >> shift) + 2;
    starts.assign(last + 1, 0);
    for (std::uint64_t &key : column) {
        key = key == never ? last : key == 0 ? 0 : ((key - low) >> shift) + 1;
        ++starts[key];
    }
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    const std::size_t runnable = starts[last];
    for (std::uint32_t task = 0; task < column.size(); ++task) {
        order[starts[column[task]]++] = task;
    }
    for (const std::uint32_t end : starts) {
        if (end != 0) {
            order[end - 1] |= bucket_end;
        }
    }
    return {order, runnable};
}

/// Min-Min, with a queue of tasks for each machine and a heap of the queues' heads.
class QueuePlanner final : public Planner {
  public:
    QueuePlanner(const Matrix &matrix, const Schedule &so_far);
    Assignment next() override;

  private:
    void bucket_columns(std::size_t first);
    bool open_bucket(std::uint32_t machine);
    QueueHead head_of(std::uint32_t machine);
    void refresh_best_head();

    Matrix matrix_;
    std::vector<double> load_;
    std::vector<std::uint8_t> assigned_;
    std::unique_ptr<std::uint32_t[]> orders_; ///< machine after machine
    std::vector<Queue> queues_;
    std::vector<QueueHead> heads_; ///< a binary heap, with the best first
};

QueuePlanner::QueuePlanner(const Matrix &matrix, const Schedule &so_far)
    : matrix_(matrix), load_(loads_after(matrix, so_far)), assigned_(matrix.tasks),
      orders_(new std::uint32_t[matrix.times.size()]), queues_(matrix.machines) {
    for (const Assignment &step : so_far) {
        assigned_[step.task] = 1;
    }
    const std::size_t groups = (matrix.machines + columns_at_once - 1) / columns_at_once;
    const auto bucket_group = [&](std::size_t group) { bucket_columns(group * columns_at_once); };
    if (groups > 1 && matrix.times.size() >= entries_worth_threads) {
        ParallelFor().for_each(groups, bucket_group);
    } else {
        for (std::size_t group = 0; group < groups; ++group) {
            bucket_group(group);
        }
    }
    heads_.reserve(matrix.machines);
    for (std::uint32_t machine = 0; machine < matrix.machines; ++machine) {
        heads_.push_back(head_of(machine));
    }
    std::sort(heads_.begin(), heads_.end());
}

void QueuePlanner::bucket_columns(std::size_t first) {
    const std::size_t tasks = matrix_.tasks;
    const std::size_t count = std::min(columns_at_once, matrix_.machines - first);
    const std::size_t stride = tasks + 8; // a power of two would put all columns in one cache set
    const std::unique_ptr<std::uint64_t[]> columns(new std::uint64_t[count * stride]);
    for (std::size_t task = 0; task < tasks; ++task) {
        const double *times = matrix_.row(task) + first;
        const double *ahead = matrix_.row(std::min(task + 16, tasks - 1)) + first;
        __builtin_prefetch(ahead);
        __builtin_prefetch(ahead + count - 1);
        for (std::size_t i = 0; i < count; ++i) {
            columns[i * stride + task] = bits_of(times[i]);
        }
    }
    std::vector<std::uint32_t> starts;
    for (std::size_t i = 0; i < count; ++i) {
        queues_[first + i].buckets =
            bucket_sort({&columns[i * stride], tasks}, &orders_[(first + i) * tasks], starts);
    }
}

/// Appends the next bucket that has a waiting task to the front. False if there is none.
bool QueuePlanner::open_bucket(std::uint32_t machine) {
    Queue &queue = queues_[machine];
    const auto waits = [&](std::uint32_t item) { return assigned_[item & ~bucket_end] == 0; };
    auto item = std::ranges::find_if(queue.buckets, waits);
    if (item == queue.buckets.end()) {
        queue.buckets = {};
        return false;
    }
    const auto sorted = std::ssize(queue.front);
    do {
        if (waits(*item)) {
            const std::uint32_t task = *item & ~bucket_end;
            queue.front.push_back({matrix_.row(task)[machine], task});
        }
    } while ((*item++ & bucket_end) == 0);
    queue.buckets = {item, queue.buckets.end()};
    std::sort(queue.front.begin() + sorted, queue.front.end());
    return true;
}

QueueHead QueuePlanner::head_of(std::uint32_t machine) {
    Queue &queue = queues_[machine];
    std::vector<Entry> &front = queue.front;
    while (queue.head < front.size() && assigned_[front[queue.head].task] != 0) {
        ++queue.head;
    }
    if (2 * queue.head >= front.size()) {
        front.erase(front.begin(), front.begin() + static_cast<std::ptrdiff_t>(queue.head));
        queue.head = 0;
    }

    // A longer time may round to the same finish, and then its task wins if it is lower.
    QueueHead best{cannot_run, 0, machine};
    for (std::size_t at = queue.head; at < front.size() || open_bucket(machine);) {
        const Entry entry = front[at++];
        const QueueHead candidate{load_[machine] + entry.time, entry.task, machine};
        if (candidate.finish > best.finish) {
            break;
        }
        if (assigned_[entry.task] != 0) {
            continue;
        }
        best = std::min(best, candidate);
        if (at < front.size() && front[at].time == entry.time) {
            at = std::ranges::upper_bound(front, entry.time, {}, &Entry::time) - front.begin();
        }
    }
    return best;
}

void QueuePlanner::refresh_best_head() {
    const QueueHead fresh = head_of(heads_[0].machine);
    std::size_t at = 0;
    for (std::size_t child = 1; child < heads_.size(); child = 2 * at + 1) {
        child += child + 1 < heads_.size() && heads_[child + 1] < heads_[child] ? 1 : 0;
        if (fresh < heads_[child]) {
            break;
        }
        heads_[at] = heads_[child];
        at = child;
    }
    heads_[at] = fresh;
}

Assignment QueuePlanner::next() {
    while (assigned_[heads_[0].task] != 0) {
        refresh_best_head();
    }
    const QueueHead best = heads_[0];
    const Assignment step{best.task, best.machine, load_[best.machine], best.finish};
    assigned_[best.task] = 1;
    load_[best.machine] = best.finish;
    return step;
}

} // namespace

std::unique_ptr<Planner> make_queue_planner(const Matrix &matrix, const Schedule &so_far) {
    return std::make_unique<QueuePlanner>(matrix, so_far);
}

} // namespace hetsched::plan::batch
