// SPDX-License-Identifier: MIT
#include "portable/history.hpp"

#include <algorithm>

namespace hetsched::portable::detail {
namespace {

/// Enough for 200,000 calls of a test of one number.
constexpr std::size_t max_call_bytes = std::size_t{16} << 20;
constexpr std::size_t tiny_buffer_bytes = 256;
constexpr std::size_t max_exit_bytes = std::size_t{64} << 20;

template <typename Predicate>
std::vector<Bytes> written_buffers_if(const Sequence &sequence, Predicate wanted) {
    std::vector<Bytes> found;
    for (const Buffer &buffer : sequence.buffers()) {
        if (buffer.written && wanted(buffer)) {
            found.push_back(buffer.memory);
        }
    }
    return found;
}

std::size_t total_bytes(const std::vector<Bytes> &buffers) {
    std::size_t bytes = 0;
    for (const Bytes buffer : buffers) {
        bytes += buffer.size();
    }
    return bytes;
}

} // namespace

void History::add(Call call) {
    call_bytes += call.bytes();
    calls.push_back(std::move(call));
    for (; call_bytes > max_call_bytes && calls.size() > 1; calls.pop_front()) {
        call_bytes -= calls.front().bytes();
    }
}

void History::forget_calls_from(std::uint64_t block) {
    for (; !calls.empty() && calls.back().at.block >= block; calls.pop_back()) {
        call_bytes -= calls.back().bytes();
    }
}

void History::rewind_to(std::uint64_t block) {
    forget_calls_from(block + 1);
    exits.erase(exits.lower_bound(block), exits.end());
    rounds.erase(rounds.lower_bound(block), rounds.end());
}

std::vector<Bytes> written_buffers(const Sequence &sequence) {
    return written_buffers_if(sequence, [](const Buffer &) { return true; });
}

std::vector<Bytes> logged_buffers(const Sequence &sequence, const Operation &test) {
    return written_buffers_if(sequence, [&](const Buffer &buffer) {
        return &buffer == &sequence.buffers()[test.tested] ||
               buffer.memory.size() <= tiny_buffer_bytes;
    });
}

bool logs_calls(const Sequence &sequence, const Operation &test) {
    return 2 * total_bytes(logged_buffers(sequence, test)) < max_call_bytes;
}

bool is_written_after(const Sequence &sequence, const Buffer &buffer, std::size_t block) {
    // A test outside repeat() ends the job.
    return sequence.blocks()[block].is_repeat && buffer.last_writer > block;
}

std::vector<Bytes> exit_buffers(const Sequence &sequence, std::size_t block) {
    return written_buffers_if(
        sequence, [&](const Buffer &buffer) { return is_written_after(sequence, buffer, block); });
}

bool keeps_exit_buffers(const Sequence &sequence, std::size_t block) {
    // Each later repeat() needs at most as much as this one.
    const std::size_t later =
        std::ranges::count_if(std::span(sequence.blocks()).subspan(block + 1), &Block::is_repeat);
    return total_bytes(exit_buffers(sequence, block)) * later <= max_exit_bytes;
}

std::string contents_of(const std::vector<Bytes> &buffers) {
    std::string contents;
    contents.reserve(total_bytes(buffers));
    for (const Bytes buffer : buffers) {
        contents.append(reinterpret_cast<const char *>(buffer.data()), buffer.size());
    }
    return contents;
}

void swap_contents(const std::vector<Bytes> &buffers, std::string &contents) {
    if (contents.size() != total_bytes(buffers)) {
        throw Error(Errc::state_file, "the state file was saved for other buffers; remove it");
    }
    auto *next = reinterpret_cast<std::byte *>(contents.data());
    for (const Bytes buffer : buffers) {
        next = std::swap_ranges(buffer.begin(), buffer.end(), next);
    }
}

} // namespace hetsched::portable::detail
