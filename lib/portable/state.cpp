// SPDX-License-Identifier: MIT
#include "portable/state.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cereal/archives/binary.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include <algorithm>
#include <istream>
#include <ostream>
#include <utility>

namespace hetsched::portable::detail {
namespace {

void write_bytes(std::ostream &to, std::span<const std::byte> bytes) {
    to.write(reinterpret_cast<const char *>(bytes.data()), std::ssize(bytes));
}

void read_bytes(std::istream &from, Bytes bytes) {
    if (!from.read(reinterpret_cast<char *>(bytes.data()), std::ssize(bytes))) {
        throw std::runtime_error("the job's buffers are larger than what was saved");
    }
}

/// The part of the cursor that comes before the buffers. Release 1.0 wrote nothing after them.
Bytes place_of(Place &place) {
    return std::as_writable_bytes(std::span(&place, 1)).first(offsetof(Place, done));
}

bool has_ended(std::istream &from) {
    return from.rdbuf()->sgetc() == std::istream::traits_type::eof();
}

/// For a file without History::rounds. If it lacks the exits too, no test counts as having left.
void infer_rounds(const Sequence &sequence, const Cursor &cursor, History &history) {
    for (std::size_t i = 0; i < cursor.block; ++i) {
        const Block &block = sequence.blocks()[i];
        const auto exit = history.exits.find(i);
        if (exit == history.exits.end()) {
            history.rounds[i] = {block.rounds()};
        } else if (block.is_repeat && exit->second.at.block == i &&
                   sequence.is_valid(exit->second.at)) {
            history.rounds[i] = rounds_at(sequence, exit->second.at, exit->second.seen.has_value());
        } else {
            return;
        }
    }
}

void write_state(const void *object, std::ostream &to) {
    const auto &state = *static_cast<const State *>(object);
    state.inputs.check_large();
    Cursor cursor = state.cursor;
    write_bytes(to, place_of(cursor));
    for (const Buffer &buffer : state.sequence.buffers()) {
        if (buffer.written) {
            write_bytes(to, buffer.memory);
        }
    }
    cereal::BinaryOutputArchive archive(to);
    archive(cursor.done, state.history, state.inputs.changes(), cursor.inner);
    History::serialize_loops(archive, state.history);
}

void read_state(void *object, std::istream &from) {
    auto &state = *static_cast<State *>(object);
    const Sequence &sequence = state.sequence;
    Cursor cursor;
    read_bytes(from, place_of(cursor));
    if (!sequence.is_valid(cursor)) {
        throw std::runtime_error("the job has no such work-group as was saved");
    }
    if (std::exchange(state.awaits_file, false)) {
        state.backup = {state.cursor, std::move(state.history),
                        contents_of(written_buffers(sequence)), state.inputs.changes()};
    }
    for (const Buffer &buffer : sequence.buffers()) {
        if (buffer.written) {
            read_bytes(from, buffer.memory);
        }
    }
    state.history = {};
    state.lacks_history = has_ended(from);
    cereal::BinaryInputArchive archive(from);
    Inputs::Changes changes;
    if (state.lacks_history) {
        cursor.done = sequence.position(cursor);
    } else {
        archive(cursor.done, state.history, changes);
    }
    if (has_ended(from)) {
        infer_rounds(sequence, cursor, state.history);
    } else {
        archive(cursor.inner);
        History::serialize_loops(archive, state.history);
    }
    if (!sequence.is_valid(cursor)) {
        throw std::runtime_error("the job has no such round as was saved");
    }
    state.inputs.restore(changes);
    state.cursor = cursor;
}

} // namespace

untyped::State State::erased() {
    return {this, write_state, read_state};
}

std::string State::fingerprint(bool with_rounds) const {
    std::string text = sequence.describe(with_rounds);
    // Line markers would tie the state to the folder in which the program was built.
    std::string_view source = sequence.program() != nullptr ? sequence.program()->source : "";
    while (!source.empty()) {
        const std::string_view line = source.substr(0, source.find('\n'));
        text += line.starts_with("# ") ? "" : line;
        source.remove_prefix(std::min(line.size() + 1, source.size()));
    }
    XXH64_hash_t hash = XXH64(text.data(), text.size(), 0);
    for (const Buffer &buffer : sequence.buffers()) {
        hash = XXH64(buffer.original.data(), buffer.original.size(), hash);
    }
    return "kernels and inputs with hash " + std::to_string(hash);
}

GuardedBuffers::GuardedBuffers(Sequence &sequence) : sequence_(sequence) {
    for (const Buffer &buffer : sequence.buffers()) {
        Pages &copy = copies_.emplace_back(Pages::guarded(buffer.original.size()));
        std::ranges::copy(buffer.original, copy.bytes().begin());
        if (!buffer.written) {
            copy.make_read_only();
        }
    }
    for (std::size_t i = 0; i < copies_.size(); ++i) {
        sequence.buffers()[i].memory = copies_[i].bytes();
    }
}

GuardedBuffers::~GuardedBuffers() {
    for (Buffer &buffer : sequence_.buffers()) {
        if (buffer.written) {
            std::ranges::copy(buffer.memory, buffer.original.begin());
        }
        buffer.memory = buffer.original;
    }
}

} // namespace hetsched::portable::detail
