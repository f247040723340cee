// SPDX-License-Identifier: MIT
#include "portable/work_queue.hpp"

#include <bit>
#include <thread>

namespace hetsched::portable::detail {
namespace {

/// A waiting worker spins this long first, because the next launch usually starts sooner than a
/// sleeping thread could wake.
constexpr std::chrono::microseconds max_spin{50};

/// A piece shorter than this costs more to start than it gains in load balance.
constexpr Seconds min_host_piece{10e-6};
constexpr Seconds min_device_piece{1e-3};

/// The cost of sharing a launch falls by this factor whenever it keeps the devices out, so that it
/// is measured again in the end.
constexpr double cost_decay = 0.99;

template <typename Call> Seconds time_of(Call call) {
    const auto start = Clock::now();
    call();
    return Clock::now() - start;
}

} // namespace

WorkQueue::WorkQueue(State &state, const Tuning &tuning)
    : state_(state), sequence_(state.sequence), tuning_(tuning), cursor_(state.cursor),
      versions_(sequence_.buffers().size()), group_times_(sequence_.shapes(), Seconds::max()),
      outputs_(sequence_), sharing_costs_(sequence_.shapes()) {}

WorkQueue::Lock WorkQueue::lock() {
    for (int tries = 0; tries < 200; ++tries) {
        if (Lock held(mutex_, std::try_to_lock); held) {
            return held;
        }
    }
    return Lock(mutex_);
}

void WorkQueue::notify_change() {
    ++changes_;
    changed_.notify_all();
}

void WorkQueue::wait(Lock &held, Clock::time_point deadline) {
    const std::uint64_t seen = changes_;
    held.unlock();
    for (const auto end = Clock::now() + max_spin; changes_ == seen && Clock::now() < end;) {
        std::this_thread::yield();
    }
    held = lock();
    changed_.wait_until(held, deadline, [&] { return changes_ != seen; });
}

void WorkQueue::wait_for_close(Seconds time) {
    Lock held = lock();
    changed_.wait_for(held, time, [&] { return is_closed(); });
}

void WorkQueue::fail(const std::exception_ptr &failure) {
    failure_ = failure_ ? failure_ : failure;
    closed_ = true;
    notify_change();
}

void WorkQueue::close(const std::exception_ptr &failure) {
    const Lock held = lock();
    fail(failure);
}

void WorkQueue::collect(Worker &worker) {
    Lock held = lock();
    const auto has_results = [&] { return std::ranges::count(unmerged_, &worker) != 0; };
    ++collecting_;
    changed_.wait(held, [&] { return !has_results() || in_flight_ == 0 || failure_; });
    --collecting_;
    try {
        if (has_results() && !failure_) {
            merge(worker);
        }
    } catch (...) {
        fail(std::current_exception());
    }
    notify_change();
}

void WorkQueue::abandon(Worker &worker) {
    const Lock held = lock();
    if (std::erase(unmerged_, &worker) != 0) {
        fail(std::make_exception_ptr(Error(
            Errc::device, "a unit failed with its part of a shared launch; run the job again")));
    }
}

void WorkQueue::throw_any_failure() {
    const Lock held = lock();
    if (failure_) {
        std::rethrow_exception(failure_);
    }
}

/// Whether devices may take pieces of the current launch. That copies its whole outputs, so they
/// may not if the CPU's workers would have finished by then.
bool WorkQueue::admits_devices(const Operation &launch) const {
    if (first_group_) {
        return admitted_devices_;
    }
    if (!launch.is_shareable() ||
        std::ranges::all_of(tuning_.together, [](const auto &unit) { return unit == "cpu"; })) {
        return false;
    }
    double host_groups = 0; // that they run in that time
    for (const Worker *worker : stepping_) {
        if (const Seconds time = worker->sizer.group_time(launch);
            worker->executor->is_host() && time > Seconds::zero()) {
            host_groups += sharing_costs_[launch.shape] / time;
        }
    }
    return tuning_.piece_groups != 0 || host_groups < static_cast<double>(launch.group_count());
}

/// How many groups `worker` should take now; 0 leaves them to the others. Near the end of a launch
/// it takes a part of the rest in proportion to its measured rate, so that all finish together.
std::uint64_t WorkQueue::next_piece_size(const Worker &worker, const Operation &launch,
                                         Seconds budget) const {
    const std::uint64_t left = launch.group_count() - cursor_.group;
    const bool is_host = worker.executor->is_host();
    const bool in_slabs = !tuning_.together.empty() && launch.is_shareable();
    if (left == 0 || collecting_ != 0 || (!is_host && !admits_devices(launch))) {
        return 0;
    }
    const Seconds group_time = worker.sizer.group_time(launch);
    const std::uint64_t least =
        std::max(worker.executor->width(launch), in_slabs ? launch.slab_groups() : 1);
    std::uint64_t count = std::max(worker.sizer.groups(launch, budget), least);

    double others = 0; // their rate, in multiples of this worker's
    for (const Worker *other : stepping_) {
        if (const Seconds theirs = other->sizer.group_time(launch);
            other != &worker && theirs > Seconds::zero()) {
            others += group_time / theirs;
        }
    }
    if (tuning_.piece_groups != 0) {
        count = tuning_.piece_groups;
    } else if (others > 0) {
        if (in_flight_ != 0 && !tuning_.together.empty() &&
            static_cast<double>(std::min(least, left)) * others > 2 * static_cast<double>(left)) {
            return 0;
        }
        // Take only half of this worker's part, since the others' rates are estimates.
        const double part = static_cast<double>(left) / (1 + others);
        const double worthwhile = (is_host ? min_host_piece : min_device_piece) / group_time;
        const double fair = std::max(part / 2, is_host ? worthwhile : std::min(part, worthwhile));
        count = std::clamp(static_cast<std::uint64_t>(fair), least, count);
    }
    count = std::min(count, left);
    const std::uint64_t slab = in_slabs ? launch.slab_groups() : 1;
    return (cursor_.group + count + slab - 1) / slab * slab - cursor_.group;
}

/// A launch is short if one worker could finish it in a piece's time, should the others lose their
/// slots.
void WorkQueue::deal_if_short(const Operation &launch) {
    const std::uint64_t groups = launch.group_count();
    const Seconds time = group_times_[launch.shape] * static_cast<double>(groups);
    if (tuning_.together.empty() && tuning_.piece_groups == 0 && time > 2 * min_host_piece &&
        time <= tuning_.piece_time && partition_.deal(groups)) {
        start_launch();
        cursor_.group = in_flight_ = groups;
    }
}

/// The next piece for `worker`, which is empty if it should wait.
Partition::Groups WorkQueue::take(const Worker &worker, Seconds budget) {
    const Operation &launch = sequence_.at(cursor_);
    if (cursor_.group == 0) {
        deal_if_short(launch);
    }
    if (partition_.untaken() != 0) {
        const auto worthwhile =
            static_cast<std::uint64_t>(min_host_piece / group_times_[launch.shape]);
        return partition_.take(worker, std::max<std::uint64_t>(worthwhile, 1));
    }
    const std::uint64_t count = next_piece_size(worker, launch, budget);
    if (count != 0 && !first_group_) {
        start_launch();
    }
    in_flight_ += count;
    return {std::exchange(cursor_.group, cursor_.group + count), count};
}

void WorkQueue::run(Lock &held, Worker &worker, Partition::Groups groups) {
    const Operation &launch = sequence_.at(cursor_);
    const bool joins = !worker.executor->is_host() && std::ranges::count(unmerged_, &worker) == 0;
    if (joins) {
        unmerged_.push_back(&worker);
    }
    const Piece piece{&launch, &cursor_, groups.first, groups.count};
    held.unlock();

    worker.executor->prepare(launch, versions_);
    const Seconds copying =
        joins ? time_of([&] { outputs_.copy_to(*worker.executor); }) : Seconds::zero();
    const Seconds taken = time_of([&] { worker.executor->run(piece); });

    held = lock();
    copy_time_ += copying;
    run_time_ += taken;
    worker.sizer.record({&piece, 1}, taken);
    worker.work += piece.count * launch.group_items();
    in_flight_ -= piece.count;
    if (in_flight_ == 0 && cursor_.group == launch.group_count() && !failure_) {
        finish_launch();
    }
    if (in_flight_ == 0) {
        notify_change();
    }
}

void WorkQueue::start_launch() {
    const Operation &launch = sequence_.at(cursor_);
    // The check costs many launches, so later rounds get it ever more seldom.
    const auto is_checked = [](std::uint64_t round) { return std::popcount(round) <= 1; };
    if (tuning_.debug && cursor_.group == 0 && is_checked(cursor_.round) &&
        std::ranges::all_of(cursor_.inner, is_checked, &Cursor::Inner::round)) {
        check_split(sequence_, tuning_, launch, cursor_);
    }
    admitted_devices_ = admits_devices(launch);
    if (admitted_devices_) {
        copy_time_ = time_of([&] { outputs_.start(launch); });
    } else {
        sharing_costs_[launch.shape] *= cost_decay;
    }
    first_group_ = cursor_.group;
    run_time_ = {};
}

void WorkQueue::merge(Worker &worker) {
    std::erase(unmerged_, &worker);
    try {
        copy_time_ += time_of([&] { outputs_.merge_from(*worker.executor); });
        sharing_costs_[sequence_.at(cursor_).shape] = copy_time_;
    } catch (...) {
        outputs_.roll_back();
        cursor_.group = first_group_.value_or(0);
        throw;
    }
}

void WorkQueue::finish_launch() {
    while (!unmerged_.empty()) {
        merge(*unmerged_.back());
    }
    const Operation &launch = sequence_.at(cursor_);
    if (std::exchange(first_group_, std::nullopt) == 0U) {
        group_times_[launch.shape] = run_time_ / static_cast<double>(launch.group_count());
    }
    for (const Binding &binding : launch.bindings) {
        if (binding.writes && binding.buffer) {
            ++versions_[*binding.buffer];
        }
    }
    state_.advance(cursor_, access_);
    run_tests();
}

void WorkQueue::run_tests() {
    while (!sequence_.ended(cursor_) && sequence_.at(cursor_).kernel == nullptr) {
        state_.run_test(cursor_, access_);
    }
}

/// The buffers are up to date between launches. Devices must copy those that `call` may change.
void WorkQueue::show(std::optional<std::size_t>, const std::function<void()> &call) {
    call();
    for (std::size_t i = 0; i < versions_.size(); ++i) {
        const Buffer &buffer = sequence_.buffers()[i];
        versions_[i] += buffer.written || buffer.is_small() ? 1 : 0;
    }
}

Progress WorkQueue::step(Worker &worker) {
    const Seconds budget = tuning_.piece_time / (worker.executor->is_host() ? 4 : 1);
    const auto deadline = Clock::now() + std::chrono::ceil<Clock::duration>(budget);
    Lock held = lock();
    stepping_.push_back(&worker);
    partition_.enter(worker);
    try {
        if (!closed_) {
            run_tests();
        }
        const auto must_stay = [&] { return partition_.untaken() != 0 && !failure_; };
        while (must_stay() || (!closed_ && !sequence_.ended(cursor_))) {
            const Partition::Groups groups = take(worker, budget);
            const bool runs = groups.count != 0;
            if (runs) {
                run(held, worker, groups);
            } else {
                wait(held, deadline);
            }
            // Another full piece would make the step too long.
            if (!must_stay() &&
                ((runs && tuning_.piece_groups != 0) ||
                 Clock::now() >= deadline - (runs ? budget / 2 : Seconds::zero()))) {
                break;
            }
        }
    } catch (...) {
        if (!held) {
            held = lock();
        }
        fail(std::current_exception());
    }
    std::erase(stepping_, &worker);
    partition_.leave(worker);
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    Cursor finished = cursor_;
    finished.group -= in_flight_;
    return sequence_.progress(finished);
}

} // namespace hetsched::portable::detail
