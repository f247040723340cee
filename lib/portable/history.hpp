// SPDX-License-Identifier: MIT
// What a state file records of a job's past. The file's fingerprint cannot cover the tests, which
// are code, and leaves out the numbers of rounds. With this, a later run can tell whether it would
// have come the same way, and can go back into a repeat() that it has left.
#pragma once

#include "portable/inputs.hpp"

namespace hetsched::portable::detail {

template <typename Archive> void serialize(Archive &archive, Place &place) {
    archive(place.block, place.round, place.operation, place.group, place.done);
}

template <typename Archive> void serialize(Archive &archive, Cursor::Inner &inner) {
    archive(inner.round, inner.run);
}

struct History {
    /// What a Call counts for beside its contents. A state file holds the sum.
    static constexpr std::uint64_t call_overhead = 72;

    /// A call of a test that did not leave its block.
    struct Call {
        Place at;
        std::string seen;  ///< the contents of logged_buffers()
        bool held = false; ///< it left an inner loop

        [[nodiscard]] std::uint64_t bytes() const { return call_overhead + seen.size(); }
        template <typename Archive> void serialize(Archive &archive) { archive(at, seen); }
    };

    /// How the job left a block.
    struct Exit {
        Cursor at;                          ///< a test, or the start of the round after the last
        std::optional<std::string> seen;    ///< by that test
        std::optional<std::string> buffers; ///< the contents of exit_buffers(), if they are kept
        Inputs::Changes inputs;             ///< before that test

        template <typename Archive> void serialize(Archive &archive) {
            archive(static_cast<Place &>(at), seen, buffers, inputs);
        }
    };

    std::deque<Call> calls; ///< the latest ones, in order
    std::uint64_t call_bytes = 0;
    std::map<std::uint64_t, Exit> exits; ///< by block

    /// For each repeat() block that the job has left, the rounds that each of its loops ran. This
    /// is kept even without a state file.
    std::map<std::uint64_t, std::vector<std::uint64_t>> rounds;

    void add(Call call);
    void forget_calls_from(std::uint64_t block);

    /// Forgets how the job left this block, and all that followed.
    void rewind_to(std::uint64_t block);

    template <typename Archive> void serialize(Archive &archive) {
        archive(calls, call_bytes, exits);
    }

    /// The rest, which comes last in a state file, and may be missing.
    template <typename Archive, typename Self>
    static void serialize_loops(Archive &archive, Self &history) {
        archive(history.rounds);
        for (auto &call : history.calls) {
            archive(call.held);
        }
        for (auto &[block, exit] : history.exits) {
            archive(exit.at.inner);
        }
    }
};

std::vector<Bytes> written_buffers(const Sequence &sequence);

/// The buffer that leave_if() names, and any that are tiny, if kernels write them.
std::vector<Bytes> logged_buffers(const Sequence &sequence, const Operation &test);

/// False if the history has no room for two calls of this test. Only its last is then recorded.
bool logs_calls(const Sequence &sequence, const Operation &test);

/// Whether the buffer may change once the job has left the block as an Exit records.
bool is_written_after(const Sequence &sequence, const Buffer &buffer, std::size_t block);

/// All such buffers.
std::vector<Bytes> exit_buffers(const Sequence &sequence, std::size_t block);

/// Whether there is room for a copy of them. There always is for the last repeat().
bool keeps_exit_buffers(const Sequence &sequence, std::size_t block);

/// The buffers, one after another.
std::string contents_of(const std::vector<Bytes> &buffers);

/// Exchanges the buffers' contents with such a string.
void swap_contents(const std::vector<Bytes> &buffers, std::string &contents);

} // namespace hetsched::portable::detail
