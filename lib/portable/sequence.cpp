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

std::uint64_t Sequence::total() const {
    return blocks_.empty()
               ? 0
               : blocks_.back().start + blocks_.back().rounds * blocks_.back().round_work;
}

void Sequence::add(Operation operation) {
    const Program *program = operation.kernel != nullptr ? operation.kernel->program : program_;
    if (program_ != nullptr && program != program_) {
        throw Error(Errc::usage, std::string("the job has kernels from ") + program_->file +
                                     " and from " + program->file +
                                     "; #include both in one file, or use two jobs");
    }
    const std::uint64_t work = operation.work();
    if (work != 0 && rounds_being_recorded() > (max_work - total()) / work) {
        throw Error(Errc::usage, "the job has over 2^63 work-items in all; repeat it less often");
    }
    if (!repeating_ && (blocks_.empty() || blocks_.back().is_repeat)) {
        blocks_.push_back({.operations = {}, .rounds = 1, .is_repeat = false, .start = total()});
    }
    program_ = program;
    for (const Binding &binding : operation.bindings) {
        if (binding.writes && binding.buffer) {
            buffers_[*binding.buffer].written = true;
            buffers_[*binding.buffer].last_writer = blocks_.size() - 1;
        }
    }
    const Shape shape{operation.kernel, operation.groups, operation.local};
    operation.shape = shapes_.try_emplace(shape, shapes_.size()).first->second;
    operation.start = blocks_.back().round_work;
    blocks_.back().round_work += work;
    blocks_.back().operations.push_back(std::move(operation));
}

void Sequence::repeat(std::uint64_t rounds, const std::function<void()> &body) {
    if (repeating_) {
        throw Error(Errc::usage, "repeat() was called within repeat(); use a loop for the inner");
    }
    const std::size_t buffers_before = buffers_.size();
    const auto forget = [&] {
        blocks_.pop_back();
        drop_buffers(buffers_before);
    };
    blocks_.push_back({.operations = {}, .rounds = rounds, .is_repeat = true, .start = total()});
    repeating_ = true;
    try {
        body();
    } catch (...) {
        repeating_ = false;
        forget();
        throw;
    }
    repeating_ = false;
    if (rounds == 0 || blocks_.back().operations.empty()) {
        forget();
    }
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
        note(with_rounds ? block.rounds : 0, block.is_repeat, block.operations.size());
        for (const Operation &one : block.operations) {
            text += one.kernel != nullptr ? one.kernel->name : "?";
            note(one.dimensions, one.tested, one.groups[0], one.groups[1], one.groups[2],
                 one.local[0], one.local[1], one.local[2]);
            for (const Binding &binding : one.bindings) {
                note(binding.is_round, binding.buffer.value_or(SIZE_MAX), binding.local_bytes);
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
    return cursor.operation < blocks_[cursor.block].operations.size() &&
           cursor.group < at(cursor).group_count();
}

std::uint64_t Sequence::position(const Cursor &cursor) const {
    if (ended(cursor)) {
        return total();
    }
    const Block &block = blocks_[cursor.block];
    return block.start + cursor.round * block.round_work + at(cursor).start;
}

Progress Sequence::progress(const Cursor &cursor) const {
    if (ended(cursor)) {
        return {cursor.done, cursor.done};
    }
    // The task must go on even if only tests are left.
    return {cursor.done + cursor.group * at(cursor).group_items(),
            cursor.done + std::max<std::uint64_t>(total() - position(cursor), 1)};
}

} // namespace hetsched::portable::detail
