// SPDX-License-Identifier: MIT
#include "portable/state.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <istream>
#include <ostream>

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

void write_state(const void *object, std::ostream &to) {
    const auto &state = *static_cast<const State *>(object);
    write_bytes(to, std::as_bytes(std::span(&state.cursor, 1)));
    for (const Buffer &buffer : state.sequence.buffers()) {
        if (buffer.written) {
            write_bytes(to, buffer.memory);
        }
    }
}

void read_state(void *object, std::istream &from) {
    auto &state = *static_cast<State *>(object);
    Cursor cursor;
    read_bytes(from, std::as_writable_bytes(std::span(&cursor, 1)));
    if (!state.sequence.is_valid(cursor)) {
        throw std::runtime_error("the job has no such work-group as was saved");
    }
    for (const Buffer &buffer : state.sequence.buffers()) {
        if (buffer.written) {
            read_bytes(from, buffer.memory);
        }
    }
    state.cursor = cursor;
}

} // namespace

untyped::State State::erased() {
    return {this, write_state, read_state};
}

std::string State::fingerprint() const {
    std::string text = sequence.describe();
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
