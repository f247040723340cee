// SPDX-License-Identifier: MIT
// Simulated cards, as an event simulation that is advanced by whoever needs an answer.
//
// A card runs one context at a time, round robin, and preempts inside kernels. Within a context,
// one kernel computes at a time, the oldest first. A kernel that spins keeps its context busy and
// blocks its stream, but the context's other streams run beside it.
//
// The state has no pointers and begins as zeros, so that it can lie in a file that processes share.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>

namespace cuda_double::card {

/// A length of time, or a reading of the steady clock.
using Time = std::chrono::nanoseconds;

inline constexpr int most_cards = 4;
inline constexpr int most_contexts = 64;
inline constexpr int most_streams = 256;
inline constexpr unsigned most_groups = 64;
inline constexpr unsigned queue_size = 1024; ///< operations in a stream

/// A context's use is kept for each of the latest periods, as the driver does for NVML.
inline constexpr Time sample_period = std::chrono::microseconds(166'667);
inline constexpr int samples_kept = 100;

struct Parameters {
    Time slice = std::chrono::milliseconds(2);
    Time context_switch = std::chrono::microseconds(100);
    Time idle_wait = std::chrono::microseconds(300); ///< never beyond the slice
    Time launch = std::chrono::microseconds(5);      ///< of the caller's time
};

/// The one argument of every simulated kernel. It first spins, if it is to, and then computes.
struct Kernel {
    enum class Spin : unsigned { never, for_host, for_peers };

    Time length{};
    Spin spin = Spin::never;
    /// For the host: the value that the context's flag must reach. For peers: their group.
    unsigned key = 0;
    unsigned peers = 0; ///< in the group, with this one
    Time timeout{};     ///< from its start; zero for none
};

/// The moment at which a stream has finished `count` operations.
struct Point {
    int stream = 0;
    std::uint64_t count = 0;
};

struct Operation {
    Kernel kernel{};
    Time submitted{}; ///< may lie ahead of the model's time
    Point after{};
    bool is_kernel = true; ///< as opposed to an event or a wait for one
};

struct Usage {
    Time computing{}; ///< in kernels
    Time spinning{};  ///< with nothing to compute meanwhile
    std::uint64_t kernels = 0;
    std::uint64_t timeouts = 0;
    std::uint64_t switches = 0; ///< from another context to this one
};

class Model {
  public:
    struct Context {
        bool open;
        int card;
        int pid;
        int tag; ///< chosen by the owner
        Usage usage;
        unsigned flag;
        Time flag_set;

        struct Sample {
            Time::rep period; ///< its beginning, over sample_period
            Time busy;
        };
        std::array<Sample, samples_kept> samples;
    };

    /// Must be the first call, on memory that is all zeros.
    void start(const Parameters &parameters, Time now);

    /// These two return -1 if there is no room.
    int open_context(int card, int pid, int tag);
    int open_stream(int context);

    /// Drops its work. Its usage can be read until a new context needs the room.
    void close_context(int context);
    /// Its work still runs.
    void close_stream(int stream) { streams_[stream].open = false; }

    /// The stream must have fewer than queue_size operations left to finish.
    Point submit(int stream, const Operation &operation);
    void set_flag(int context, unsigned value, Time when);

    void advance(Time to);
    /// Stops early at the point, so that its waiter's next launch is not late. True if it got
    /// there.
    bool advance(Time to, Point point);

    [[nodiscard]] std::uint64_t submitted(int stream) const { return streams_[stream].submitted; }
    [[nodiscard]] std::uint64_t finished(int stream) const { return streams_[stream].finished; }

    /// When a point was reached. It is known until the stream has had queue_size more operations.
    [[nodiscard]] Time time_of(Point point) const;

    /// A time before which the point will not be reached, whatever is submitted meanwhile.
    [[nodiscard]] Time earliest(Point point) const;

    [[nodiscard]] const Parameters &parameters() const { return parameters_; }
    [[nodiscard]] int contexts() const { return contexts_used_; }
    [[nodiscard]] const Context &context(int index) const { return contexts_[index]; }

  private:
    struct Entry : Operation {
        Time work_through; ///< the stream's lengths, summed up to and with this one
        Time started;
        Time ended;
        std::uint64_t arrivals_needed;
        bool has_started;
    };

    struct Stream {
        bool open;
        int context;
        std::uint64_t submitted;
        std::uint64_t finished;
        Time work_submitted;
        Time work_done;
    };

    struct Card {
        int context; ///< -1 before the first
        int stream;  ///< that computes; -1 for none
        bool busy;
        bool contended;
        Time switch_ends;
        Time slice_ends;
        Time busy_until;
    };

    [[nodiscard]] bool reached(Point point) const { return finished(point.stream) >= point.count; }
    [[nodiscard]] const Entry &entry(Point point) const;
    [[nodiscard]] Time runs_dry(const Card &card) const;
    Entry &head(int stream);
    bool is_ready(int stream);
    bool spins(Context &context, Entry &entry);
    void run_context(Card &card);
    void schedule(int index);
    void settle();
    void pass(Time to);
    void wake_at(Time time);

    Parameters parameters_;
    Time now_;
    Time next_event_;
    bool changed_;
    int cards_used_, contexts_used_, streams_used_;
    std::array<Card, most_cards> cards_;
    std::array<Context, most_contexts> contexts_;
    std::array<Stream, most_streams> streams_;
    std::array<std::uint64_t, most_groups> arrivals_;
    std::array<std::array<Entry, queue_size>, most_streams> queues_;
};

} // namespace cuda_double::card
