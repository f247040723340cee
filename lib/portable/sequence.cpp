// SPDX-License-Identifier: MIT
#include "portable/sequence.hpp"

#include <algorithm>
#include <cstring>

namespace hetsched::portable::detail {
namespace {

/// CUDA's limit on a grid's height and depth.
constexpr std::uint64_t max_rows = 65535;

constexpr std::uint64_t max_work = std::uint64_t{1} << 63;

} // namespace

bool Operation::is_shareable() const {
    return std::ranges::all_of(bindings, [](const Binding &binding) {
        return !binding.writes || binding.part_bytes != 0;
    });
}

Box Operation::box(std::uint64_t first, std::uint64_t most) const {
    Box box{{}, {1, 1, 1}};
    for (unsigned d = 0; d < 3; ++d) {
        box.first[d] = first % groups[d];
        first /= groups[d];
    }
    for (unsigned d = 0; d < 3 && most != 0; ++d) {
        box.count[d] = std::min<std::uint64_t>(d == 0 ? most : std::min(most, max_rows),
                                               groups[d] - box.first[d]);
        most = box.count[d] == groups[d] ? most / groups[d] : 0;
    }
    return box;
}

void Sequence::add(Operation operation) {
    const Program *program = operation.kernel != nullptr ? operation.kernel->program : program_;
    if (program_ != nullptr && program != program_) {
        throw Error(Errc::usage, std::string("the job has kernels from ") + program_->file +
                                     " and from " + program->file +
                                     "; #include both in one file, or use two jobs");
    }
    std::uint64_t all_work = operation.work();
    bool overflows = false;
    for (const std::size_t loop : open_) {
        const std::uint64_t rounds = blocks_.back().loops[loop].rounds;
        overflows |= __builtin_mul_overflow(all_work, rounds, &all_work);
    }
    if (overflows || all_work > max_work - total_) {
        throw Error(Errc::usage, "the job has over 2^63 work-items in all; repeat it less often");
    }
    if (open_.empty() && (blocks_.empty() || blocks_.back().is_repeat)) {
        blocks_.push_back({.is_repeat = false, .loops = {{.start = total_}}});
    }
    total_ += all_work;
    program_ = program;
    for (const Binding &binding : operation.bindings) {
        if (binding.writes && binding.buffer) {
            buffers_[*binding.buffer].written = true;
            buffers_[*binding.buffer].last_writer = blocks_.size() - 1;
        }
    }
    const Shape shape{operation.kernel, operation.groups, operation.local};
    operation.shape = shapes_.try_emplace(shape, shapes_.size()).first->second;
    Block &block = blocks_.back();
    operation.loop = open_.empty() ? 0 : open_.back();
    Loop &loop = block.loops[operation.loop];
    operation.start = loop.round_work;
    loop.round_work += operation.work();
    block.operations.push_back(std::move(operation));
    loop.end = block.operations.size();
}

void Sequence::add_hook(std::uint64_t rounds, std::function<void(std::uint64_t)> call) {
    if (open_.empty()) {
        throw Error(Errc::usage, "every() was called outside repeat(); call it in the body");
    }
    Block &block = blocks_.back();
    block.loops[open_.back()].hooks.push_back({rounds, std::move(call), block.operations.size()});
}

void Sequence::open_loop(std::uint64_t rounds) {
    Loop loop{.rounds = rounds, .number = repeats_++, .start = total_};
    if (open_.empty()) {
        blocks_.push_back({.is_repeat = true, .loops = {}});
    } else {
        loop.parent = open_.back();
        loop.start = blocks_.back().loops[loop.parent].round_work;
    }
    Block &block = blocks_.back();
    loop.first = loop.end = block.operations.size();
    open_.push_back(block.loops.size());
    block.loops.push_back(std::move(loop));
}

void Sequence::close_loop() {
    Block &block = blocks_.back();
    Loop &loop = block.loops[open_.back()];
    open_.pop_back();
    for (Hook &hook : loop.hooks) {
        hook.position = hook.position == loop.first ? loop.end : hook.position;
    }
    if (!open_.empty()) {
        block.loops[loop.parent].round_work += loop.rounds * loop.round_work;
        block.loops[loop.parent].end = loop.end;
    }
}

void Sequence::forget_loop() {
    Block &block = blocks_.back();
    block.operations.resize(block.loops[open_.back()].first);
    block.loops.resize(open_.back());
    open_.pop_back();
    if (open_.empty()) {
        blocks_.pop_back();
    }
}

void Sequence::repeat(std::uint64_t rounds, const std::function<void()> &body) {
    const auto forget = [this, buffers = buffers_.size(), total = total_] {
        forget_loop();
        drop_buffers(buffers);
        total_ = total;
    };
    const std::size_t repeats_before = repeats_;
    open_loop(rounds);
    try {
        body();
    } catch (...) {
        forget();
        repeats_ = repeats_before;
        throw;
    }
    const Loop &loop = blocks_.back().loops[open_.back()];
    rounds == 0 || loop.end == loop.first ? forget() : close_loop();
}

bool Sequence::calls_program() const {
    return std::ranges::any_of(blocks_, [](const Block &block) {
        return !std::ranges::all_of(block.operations, &Operation::kernel) ||
               std::ranges::any_of(block.loops, [](const Loop &one) { return !one.hooks.empty(); });
    });
}

std::size_t Sequence::buffer_for(Bytes memory) {
    const auto after = addresses_.lower_bound(memory.data() + memory.size());
    if (after != addresses_.begin()) {
        const std::size_t index = std::prev(after)->second;
        const Bytes known = buffers_[index].original;
        if (known.data() == memory.data() && known.size() == memory.size()) {
            return index;
        }
        if (std::greater()(known.data() + known.size(), memory.data())) {
            throw Error(Errc::usage, "it overlaps another of the job's buffers; pass the whole "
                                     "buffer each time, and an offset beside it");
        }
    }
    addresses_[memory.data()] = buffers_.size();
    buffers_.push_back({.original = memory, .memory = memory});
    return buffers_.size() - 1;
}

void Sequence::drop_buffers(std::size_t first) {
    for (; buffers_.size() > first; buffers_.pop_back()) {
        addresses_.erase(buffers_.back().original.data());
    }
}

Bytes Sequence::keep_copy(const void *data, std::size_t bytes) {
    auto &copy = kept_.emplace_back((bytes + sizeof(Aligned) - 1) / sizeof(Aligned));
    std::memcpy(copy.data(), data, bytes);
    return std::as_writable_bytes(std::span(copy)).first(bytes);
}

std::vector<const Operation *> Sequence::operations() const {
    std::vector<const Operation *> all;
    for (const Block &block : blocks_) {
        for (const Operation &operation : block.operations) {
            all.push_back(&operation);
        }
    }
    return all;
}

std::string Sequence::describe(bool with_rounds) const {
    std::string text;
    const auto note = [&](auto... numbers) { ((text += std::to_string(numbers) + ' '), ...); };
    for (const Buffer &buffer : buffers_) {
        note(buffer.original.size());
    }
    for (const Block &block : blocks_) {
        note(with_rounds ? block.rounds() : 0, block.is_repeat, block.operations.size());
        // A job cannot go back into an inner loop, so the rounds of those always count.
        for (const Loop &inner : std::span(block.loops).subspan(1)) {
            text += "repeat";
            note(inner.rounds, inner.parent, inner.first, inner.end);
        }
        for (const Operation &one : block.operations) {
            text += one.kernel != nullptr ? one.kernel->name : "?";
            note(one.dimensions, one.tested, one.groups[0], one.groups[1], one.groups[2],
                 one.local[0], one.local[1], one.local[2]);
            for (const Binding &binding : one.bindings) {
                note(binding.is_round, binding.buffer.value_or(SIZE_MAX), binding.local_bytes);
                if (binding.loop != 0) {
                    text += "of";
                    note(binding.loop);
                }
                // The value of a Round is the last round's number.
                for (const std::byte byte : binding.value) {
                    note(with_rounds || !binding.is_round ? int(byte) : 0);
                }
            }
        }
    }
    return text;
}

bool Sequence::is_valid(const Cursor &cursor) const {
    if (cursor.block >= blocks_.size()) {
        return ended(cursor) && (cursor.round | cursor.operation | cursor.group) == 0;
    }
    const Block &block = blocks_[cursor.block];
    bool valid = cursor.inner.size() < block.loops.size();
    for (std::size_t loop = 1; loop < block.loops.size(); ++loop) {
        valid = valid && cursor.round_of(loop) < block.loops[loop].rounds;
    }
    return valid && cursor.operation < block.operations.size() &&
           cursor.group < at(cursor).group_count();
}

std::uint64_t Sequence::position(const Cursor &cursor) const {
    if (ended(cursor)) {
        return total_;
    }
    const std::vector<Loop> &loops = blocks_[cursor.block].loops;
    std::uint64_t work = at(cursor).start;
    for (std::size_t loop = at(cursor).loop;; loop = loops[loop].parent) {
        work += loops[loop].start + cursor.round_of(loop) * loops[loop].round_work;
        if (loop == 0) {
            return work;
        }
    }
}

Progress Sequence::progress(const Cursor &cursor) const {
    if (ended(cursor)) {
        return {cursor.done, cursor.done};
    }
    // The task must go on even if only tests are left.
    return {cursor.done + cursor.group * at(cursor).group_items(),
            cursor.done + std::max<std::uint64_t>(total_ - position(cursor), 1)};
}

} // namespace hetsched::portable::detail
