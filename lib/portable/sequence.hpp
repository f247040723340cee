// SPDX-License-Identifier: MIT
// What a job is to do, and how far it has come.
#pragma once

#include <hetsched/portable.hpp>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>

namespace hetsched::portable::detail {

using Bytes = std::span<std::byte>;

struct Buffer {
    Bytes original;       ///< the user's memory
    Bytes memory;         ///< what the job works on: `original`, or a guarded copy when debugging
    bool written = false; ///< by any launch
    std::size_t last_writer = 0; ///< the last block with a launch that writes it

    /// Whether it takes a device about as long to copy all of it as to copy a part.
    [[nodiscard]] bool is_small() const { return memory.size() <= 64 * std::size_t{1024}; }
};

/// One argument of a launch.
struct Binding {
    std::vector<std::byte> value{};
    bool is_round = false;
    std::size_t loop = 0; ///< whose round it is
    std::optional<std::size_t> buffer{};
    bool writes = false;
    std::size_t part_bytes = 0; ///< for each slab, if the buffer is split
    std::size_t local_bytes = 0;
};

/// One step of a job: a launch or, if `kernel` is null, a test from Job::leave_if().
struct Operation {
    const Kernel *kernel = nullptr;
    unsigned dimensions = 1;
    std::array<unsigned, 3> groups{1, 1, 1};
    std::array<unsigned, 3> local{1, 1, 1};
    std::vector<Binding> bindings;
    std::size_t shape = 0;   ///< launches of one kernel over one range share their timings
    std::size_t loop = 0;    ///< the innermost one around it
    std::uint64_t start = 0; ///< the work before it in a round of that loop

    std::function<bool()> test;
    std::size_t tested = 0; ///< the index of the buffer that leave_if() names

    [[nodiscard]] std::uint64_t group_count() const {
        return std::uint64_t{groups[0]} * groups[1] * groups[2];
    }
    [[nodiscard]] std::uint64_t group_items() const {
        return std::uint64_t{local[0]} * local[1] * local[2];
    }

    /// Its work-items. A test has none.
    [[nodiscard]] std::uint64_t work() const {
        return kernel != nullptr ? group_count() * group_items() : 0;
    }

    /// The groups that share an id in the last dimension are a slab.
    [[nodiscard]] std::uint64_t slab_groups() const {
        return group_count() / groups[dimensions - 1];
    }

    /// Whether all of its outputs are split.
    [[nodiscard]] bool is_shareable() const;

    /// The largest box that starts at group `first` and has at most `most` groups, counting along x
    /// first.
    [[nodiscard]] Box box(std::uint64_t first, std::uint64_t most) const;
};

inline std::uint64_t size_of(const Box &box) {
    return std::uint64_t{box.count[0]} * box.count[1] * box.count[2];
}

/// A work-group, but for the rounds of inner loops. State files hold this as it is.
struct Place {
    std::uint64_t block = 0;
    std::uint64_t round = 0; ///< of the block's outermost loop
    std::uint64_t operation = 0;
    std::uint64_t group = 0;
    std::uint64_t done = 0; ///< the work-items that ran before this operation

    bool operator==(const Place &) const = default;
};

/// The next work-group.
struct Cursor : Place {
    struct Inner {
        std::uint64_t round = 0; ///< 0 while the cursor is outside the loop
        std::uint64_t run = 0;   ///< its rounds, over all those of the loops around it

        bool operator==(const Inner &) const = default;
    };

    std::vector<Inner> inner{}; ///< for the block's loops from 1 on; those left off are zeros

    [[nodiscard]] const std::uint64_t &round_of(std::size_t loop) const {
        static constexpr std::uint64_t zero = 0;
        return loop == 0 ? round : loop <= inner.size() ? inner[loop - 1].round : zero;
    }
    Inner &inner_loop(std::size_t loop) {
        inner.resize(std::max(inner.size(), loop));
        return inner[loop - 1];
    }

    bool operator==(const Cursor &) const = default;
};

/// Consecutive work-groups of one launch.
struct Piece {
    const Operation *launch;
    const Cursor *at; ///< for its rounds, which must not change until the piece has been launched
    std::uint64_t first;
    std::uint64_t count;

    /// The bytes of a value argument.
    [[nodiscard]] const void *value(const Binding &binding) const {
        static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
        return binding.is_round ? static_cast<const void *>(&at->round_of(binding.loop))
                                : binding.value.data();
    }
};

/// From Job::every().
struct Hook {
    std::uint64_t rounds;
    std::function<void(std::uint64_t)> call;
    std::size_t position; ///< the operations of its block that come before it
};

/// One call of repeat(), as a range of its block's operations.
struct Loop {
    std::uint64_t rounds = 1;
    std::size_t number = 0; ///< among the job's calls of repeat()
    std::size_t parent = 0; ///< the loop around it, unless it is the outermost
    std::size_t first = 0;
    std::size_t end = 0;
    std::uint64_t start = 0; ///< the work before it in a round of its parent, or else in the job
    std::uint64_t round_work = 0; ///< like `start`, if no round is skipped
    std::vector<Hook> hooks{};
};

/// The operations of one outermost repeat(), or those between two, which are a loop of one round.
struct Block {
    bool is_repeat;
    std::vector<Loop> loops; ///< in the order in which they begin, so the outermost is first
    std::vector<Operation> operations{};

    [[nodiscard]] std::uint64_t rounds() const { return loops.front().rounds; }
};

/// A job's recorded operations, and the buffers that they use.
class Sequence {
  public:
    // Recording. A call that throws adds nothing.
    void add(Operation operation);
    void add_hook(std::uint64_t rounds, std::function<void(std::uint64_t)> call);
    void repeat(std::uint64_t rounds, const std::function<void()> &body);

    /// The index of the buffer for `memory`, which is added if it is new. Throws Error if it partly
    /// overlaps another.
    std::size_t buffer_for(Bytes memory);

    /// A copy that lives as long as the sequence.
    Bytes keep_copy(const void *data, std::size_t bytes);

    /// Forgets the buffers from this index on.
    void drop_buffers(std::size_t first);

    /// The loops of the last block whose bodies are being recorded, outermost first.
    [[nodiscard]] const std::vector<std::size_t> &open_loops() const { return open_; }

    /// The calls of repeat(), including those that came to nothing.
    [[nodiscard]] std::size_t repeats() const { return repeats_; }

    /// Whether it has a test or a hook.
    [[nodiscard]] bool calls_program() const;

    /// Null if there is no launch.
    [[nodiscard]] const Program *program() const { return program_; }

    [[nodiscard]] std::vector<Buffer> &buffers() { return buffers_; }
    [[nodiscard]] const std::vector<Buffer> &buffers() const { return buffers_; }
    [[nodiscard]] const std::vector<Block> &blocks() const { return blocks_; }
    [[nodiscard]] std::size_t shapes() const { return shapes_.size(); }
    [[nodiscard]] std::vector<const Operation *> operations() const;

    /// A description of everything but the buffers' contents, for State::fingerprint().
    [[nodiscard]] std::string describe(bool with_rounds) const;

    /// Whether the job would pass the cursor, given enough rounds.
    [[nodiscard]] bool is_valid(const Cursor &cursor) const;
    [[nodiscard]] bool ended(const Place &place) const { return place.block == blocks_.size(); }
    [[nodiscard]] const Operation &at(const Place &place) const {
        return blocks_[place.block].operations[place.operation];
    }

    /// The work before the cursor's operation, if no round is skipped.
    [[nodiscard]] std::uint64_t position(const Cursor &cursor) const;

    /// Rounds that a test has skipped count neither as done nor in the total.
    [[nodiscard]] Progress progress(const Cursor &cursor) const;

  private:
    struct alignas(16) Aligned {
        std::byte bytes[16];
    };
    using Shape = std::tuple<const Kernel *, std::array<unsigned, 3>, std::array<unsigned, 3>>;

    void open_loop(std::uint64_t rounds);
    void close_loop();
    void forget_loop();

    std::vector<Block> blocks_;
    std::vector<std::size_t> open_;
    std::size_t repeats_ = 0;
    std::uint64_t total_ = 0; ///< the work, if no round is skipped
    const Program *program_ = nullptr;
    std::vector<Buffer> buffers_;
    std::map<const std::byte *, std::size_t> addresses_;
    std::deque<std::vector<Aligned>> kept_;
    std::map<Shape, std::size_t> shapes_;
};

/// Checks a launch against its kernel, and adds it.
void add_launch(Sequence &sequence, const Kernel &kernel, const Range &range,
                std::span<const Argument> arguments);

} // namespace hetsched::portable::detail
