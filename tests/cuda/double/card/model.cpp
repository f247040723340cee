// SPDX-License-Identifier: MIT
#include "cuda/double/card/model.hpp"

#include <algorithm>

namespace cuda_double::card {

namespace {

void add_to_samples(Model::Context &context, Time from, Time to) {
    for (Time::rep period = from / sample_period; period * sample_period < to; ++period) {
        Model::Context::Sample &sample = context.samples[period % samples_kept];
        sample = {period, (sample.period == period ? sample.busy : Time{}) +
                              std::min(to, (period + 1) * sample_period) -
                              std::max(from, period * sample_period)};
    }
}

} // namespace

void Model::start(const Parameters &parameters, Time now) {
    parameters_ = parameters;
    now_ = now;
    for (Card &card : cards_) {
        card.context = card.stream = -1;
    }
}

int Model::open_context(int card, int pid, int tag) {
    const int index = contexts_used_ < most_contexts
                          ? contexts_used_++
                          : static_cast<int>(std::ranges::find(contexts_, false, &Context::open) -
                                             contexts_.begin());
    if (index == most_contexts) {
        return -1;
    }
    cards_used_ = std::max(cards_used_, card + 1);
    contexts_[index] = {true, card, pid, tag, {}, 0, {}, {}};
    return index;
}

// A stream's counts go on from its last owner's, so that old points stay reached.
int Model::open_stream(int context) {
    for (int index = 0; index < most_streams; ++index) {
        if (Stream &stream = streams_[index]; !stream.open && stream.finished == stream.submitted) {
            streams_used_ = std::max(streams_used_, index + 1);
            stream.context = context;
            stream.work_done = stream.work_submitted;
            stream.open = true;
            return index;
        }
    }
    return -1;
}

void Model::close_context(int context) {
    for (Stream &stream : streams_) {
        if (stream.context == context) {
            stream.finished = stream.submitted;
            stream.open = false;
        }
    }
    if (Card &card = cards_[contexts_[context].card]; card.context == context) {
        card.context = card.stream = -1;
    }
    contexts_[context].open = false;
}

Point Model::submit(int stream, const Operation &operation) {
    Stream &queue = streams_[stream];
    queue.work_submitted += operation.kernel.length;
    queues_[stream][queue.submitted % queue_size] = {operation, queue.work_submitted, {}, {}, 0,
                                                     false};
    return {stream, ++queue.submitted};
}

void Model::set_flag(int context, unsigned value, Time when) {
    contexts_[context].flag = value;
    contexts_[context].flag_set = when;
}

const Model::Entry &Model::entry(Point point) const {
    return queues_[point.stream][(point.count - 1) % queue_size];
}

Model::Entry &Model::head(int stream) {
    return queues_[stream][streams_[stream].finished % queue_size];
}

Time Model::time_of(Point point) const {
    return point.count == 0 ? Time{} : entry(point).ended;
}

void Model::wake_at(Time time) {
    if (time > now_) {
        next_event_ = std::min(next_event_, time);
    }
}

bool Model::is_ready(int stream) {
    if (finished(stream) == submitted(stream)) {
        return false;
    }
    const Entry &next = head(stream);
    wake_at(next.submitted);
    return next.submitted <= now_ && reached(next.after);
}

/// A kernel sees that its wait is over only while its context is on the card.
bool Model::spins(Context &context, Entry &entry) {
    Kernel &kernel = entry.kernel;
    if (kernel.spin == Kernel::Spin::never) {
        return false;
    }
    const bool for_host = kernel.spin == Kernel::Spin::for_host;
    if (!entry.has_started) {
        entry.has_started = true;
        entry.started = now_;
        if (!for_host) {
            entry.arrivals_needed = (arrivals_[kernel.key]++ / kernel.peers + 1) * kernel.peers;
            changed_ = true;
        }
    }
    const Time deadline = kernel.timeout == Time{} ? Time::max() : entry.started + kernel.timeout;
    const bool released =
        for_host ? context.flag >= kernel.key && context.flag_set <= std::min(now_, deadline)
                 : arrivals_[kernel.key] >= entry.arrivals_needed;
    if (!released && now_ < deadline) {
        wake_at(deadline);
        wake_at(context.flag_set);
        return true;
    }
    context.usage.timeouts += released ? 0 : 1;
    kernel.spin = Kernel::Spin::never;
    return false;
}

/// Finishes what the card's context can finish now, and picks the stream that computes next.
void Model::run_context(Card &card) {
    Context &context = contexts_[card.context];
    for (int index = 0; index < streams_used_; ++index) {
        Stream &stream = streams_[index];
        while (stream.context == card.context && is_ready(index)) {
            Entry &entry = head(index);
            if (spins(context, entry)) {
                card.busy = true;
                break;
            }
            if (stream.work_done < entry.work_through) {
                card.busy = true;
                if (card.stream < 0 || entry.submitted < head(card.stream).submitted) {
                    card.stream = index;
                }
                break;
            }
            entry.ended = card.busy_until = now_;
            context.usage.kernels += entry.is_kernel ? 1 : 0;
            ++stream.finished;
            changed_ = true;
        }
    }
}

void Model::schedule(int index) {
    Card &card = cards_[index];
    card.stream = -1;
    card.busy = false;
    if (now_ < card.switch_ends) {
        wake_at(card.switch_ends);
        return;
    }
    if (card.context >= 0) {
        run_context(card);
    }

    int nearest = most_contexts; // in round-robin order, counting from the context after this one
    for (int stream = 0; stream < streams_used_; ++stream) {
        const int other = streams_[stream].context;
        if (other != card.context && contexts_[other].card == index && is_ready(stream)) {
            nearest = std::min(nearest, (other - card.context - 1 + most_contexts) % most_contexts);
        }
    }
    card.contended = nearest < most_contexts;
    if (card.contended) {
        const Time leaves =
            card.busy ? card.slice_ends
                      : std::min(card.slice_ends, card.busy_until + parameters_.idle_wait);
        if (card.context < 0 || leaves <= now_) {
            const bool is_switch = card.context >= 0;
            card.context = (card.context + 1 + nearest) % most_contexts;
            contexts_[card.context].usage.switches += is_switch ? 1 : 0;
            card.switch_ends = now_ + (is_switch ? parameters_.context_switch : Time{});
            card.slice_ends = card.switch_ends + parameters_.slice;
            changed_ = true;
            return;
        }
        wake_at(leaves);
    }
    if (card.stream >= 0) {
        wake_at(now_ + head(card.stream).work_through - streams_[card.stream].work_done);
    }
}

/// Does all that happens at this moment. What ends on one card may release work on another.
void Model::settle() {
    do {
        changed_ = false;
        next_event_ = Time::max();
        for (int card = 0; card < cards_used_; ++card) {
            schedule(card);
        }
    } while (changed_);
}

/// Moves on to a time that is not beyond the next event.
void Model::pass(Time to) {
    const Time length = to - now_;
    now_ = to;
    for (int index = 0; index < cards_used_; ++index) {
        Card &card = cards_[index];
        if (card.stream >= 0) {
            streams_[card.stream].work_done += length;
            contexts_[card.context].usage.computing +=
                head(card.stream).is_kernel ? length : Time{};
        } else if (card.busy) {
            contexts_[card.context].usage.spinning += length;
        }
        if (card.busy) {
            card.busy_until = to;
            add_to_samples(contexts_[card.context], to - length, to);
        }
        // With nobody waiting, one slice has followed another.
        if (!card.contended && card.slice_ends < to) {
            card.slice_ends = to + parameters_.slice - (to - card.slice_ends) % parameters_.slice;
        }
    }
}

void Model::advance(Time to) {
    advance(to, {0, UINT64_MAX});
}

bool Model::advance(Time to, Point point) {
    if (!reached(point)) {
        for (settle(); now_ < to && !reached(point); settle()) {
            pass(std::min(to, next_event_));
        }
    }
    return reached(point);
}

/// When the stream that computes gets to work that may not be ready, or to the end of its slice.
Time Model::runs_dry(const Card &card) const {
    const Stream &stream = streams_[card.stream];
    Time time = now_;
    for (Point point{card.stream, stream.finished + 1};
         point.count <= stream.submitted && time < card.slice_ends; ++point.count) {
        const Entry &next = entry(point);
        if (next.submitted > time || !reached(next.after)) {
            break;
        }
        time = now_ + next.work_through - stream.work_done;
    }
    return time;
}

Time Model::earliest(Point point) const {
    const Stream &stream = streams_[point.stream];
    const Card &card = cards_[contexts_[stream.context].card];
    Time starts = std::max(now_, card.switch_ends);
    if (card.context >= 0 && card.context != stream.context) {
        Time leaves = std::max(starts, card.busy_until + parameters_.idle_wait);
        if (card.stream >= 0) {
            leaves = runs_dry(card) + parameters_.idle_wait;
        }
        starts = std::max(starts, std::min(leaves, card.slice_ends)) + parameters_.context_switch;
    }
    const Entry &last = entry(point);
    return std::max(starts + last.work_through - stream.work_done, last.submitted);
}

} // namespace cuda_double::card
