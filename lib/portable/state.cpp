// SPDX-License-Identifier: MIT
#include "portable/state.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cereal/archives/binary.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>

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
Bytes place_of(Cursor &cursor) {
    return std::as_writable_bytes(std::span(&cursor, 1)).first(offsetof(Cursor, done));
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
    cereal::BinaryOutputArchive{to}(cursor.done, state.history, state.inputs.changes());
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
    state.lacks_history = from.rdbuf()->sgetc() == std::istream::traits_type::eof();
    Inputs::Changes changes;
    if (state.lacks_history) {
        cursor.done = sequence.position(cursor);
    } else {
        cereal::BinaryInputArchive{from}(cursor.done, state.history, changes);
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

void State::advance(Cursor &at, const Fetch &fetch) {
    const Block &block = sequence.blocks()[at.block];
    at.done += sequence.at(at).work();
    at.group = 0;
    if (++at.operation == block.operations.size()) {
        at.operation = 0;
        if (++at.round == block.rounds) {
            leave_block(at, std::nullopt, inputs.changes(), fetch);
        }
    }
}

void State::leave_block(Cursor &at, std::optional<std::string> seen, Inputs::Changes changes,
                        const Fetch &fetch) {
    const bool ends_job = seen && !sequence.blocks()[at.block].is_repeat;
    if (keeps_history && (ends_job || sequence.blocks()[at.block].is_repeat)) {
        History::Exit exit{at, std::move(seen), {}, std::move(changes)};
        if (keeps_exit_buffers(sequence, at.block)) {
            for (std::size_t i = 0; fetch && i < sequence.buffers().size(); ++i) {
                if (is_written_after(sequence, sequence.buffers()[i], at.block)) {
                    fetch(i);
                }
            }
            exit.buffers = contents_of(exit_buffers(sequence, at.block));
        }
        history.exits[at.block] = std::move(exit);
    }
    at = {.block = ends_job ? sequence.blocks().size() : at.block + 1, .done = at.done};
    if (sequence.ended(at)) {
        inputs.check_large();
    }
}

bool State::holds(const Operation &test) {
    const auto is_guarded = [](const Buffer &buffer) {
        return buffer.written && buffer.memory.data() != buffer.original.data();
    };
    for (const Buffer &buffer : sequence.buffers()) {
        if (is_guarded(buffer)) {
            std::ranges::copy(buffer.memory, buffer.original.begin());
        }
    }
    inputs.before_test();
    const bool result = test.test();
    inputs.after_test();
    for (const Buffer &buffer : sequence.buffers()) {
        if (is_guarded(buffer)) {
            std::ranges::copy(buffer.original, buffer.memory.begin());
        }
    }
    return result;
}

void State::run_test(Cursor &at, const Fetch &fetch) {
    const Operation &test = sequence.at(at);
    const bool logs = keeps_history && logs_calls(sequence, test);
    const auto contents = [&] { return contents_of(logged_buffers(sequence, test)); };
    std::string seen = logs ? contents() : "";
    Inputs::Changes changes = keeps_history ? inputs.changes() : Inputs::Changes();
    if (holds(test)) {
        leave_block(at, keeps_history && !logs ? contents() : std::move(seen), std::move(changes),
                    fetch);
        return;
    }
    if (logs) {
        history.add({at, std::move(seen)});
    }
    advance(at, fetch);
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
