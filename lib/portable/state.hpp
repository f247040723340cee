// SPDX-License-Identifier: MIT
// A job's state: its cursor, the buffers that its kernels and tests change, and how it came there.
// state.cpp saves and loads it, and advance.cpp moves it through the sequence.
#pragma once

#include "portable/cpu/pages.hpp"
#include "portable/history.hpp"

#include <hetsched/untyped.hpp>

namespace hetsched::portable::detail {

struct State {
    /// What a state file replaced.
    struct Backup {
        Cursor cursor;
        History history;
        std::string buffers;
        Inputs::Changes inputs;
    };

    /// How to reach the buffers while the job is loaded. By default their `memory` is up to date.
    struct Access {
        /// Brings a buffer's `memory` up to date.
        std::function<void(std::size_t buffer)> fetch = [](std::size_t) {};
        /// Calls the program, as HostView::show() does.
        std::function<void(std::optional<std::size_t> named, const std::function<void()> &call)>
            show = [](auto, const auto &call) { call(); };
    };

    Sequence sequence;
    Inputs inputs{sequence};
    Cursor cursor;
    History history;
    bool keeps_history = false; ///< only a state file needs it
    bool awaits_file = false;   ///< the run has neither read its file nor started without one
    bool lacks_history = false; ///< the state was read from a file of release 1.0
    std::optional<Backup> backup;

    untyped::State erased();

    /// A hash of the kernels, the launches and the buffers as they are now. Release 1.0 included
    /// the numbers of rounds.
    [[nodiscard]] std::string fingerprint(bool with_rounds) const;

    /// The rounds that each repeat() has run before `cursor`.
    [[nodiscard]] std::vector<std::uint64_t> rounds_run() const;

    /// Moves `at` to the start of the next operation, and calls the hooks on the way. A device has
    /// a cursor of its own until it saves, so that need not be `cursor`.
    void advance(Cursor &at, const Access &access);

    /// Runs the test at `at`, and moves that by the result.
    void run_test(Cursor &at, const Access &access);

    /// Runs a test, and moves nothing.
    [[nodiscard]] bool holds(const Operation &test);

    /// Moves `at` out of its block. `seen` is given if the test at `at` is the reason, and
    /// `changes` are then those from before it.
    void leave_block(Cursor &at, std::optional<std::string> seen, Inputs::Changes changes,
                     const Access &access);

  private:
    void call_program(const std::function<void()> &call);
    void move_on(Cursor &at, std::size_t loop, const Access &access);
};

/// The rounds that each loop of a block has run at `at`. `leaves` is whether a test there has just
/// left the outermost.
std::vector<std::uint64_t> rounds_at(const Sequence &sequence, const Cursor &at, bool leaves);

/// While it lives, the sequence works on copies of its buffers that have guard pages.
class GuardedBuffers {
  public:
    explicit GuardedBuffers(Sequence &sequence);
    GuardedBuffers(const GuardedBuffers &) = delete;
    GuardedBuffers &operator=(const GuardedBuffers &) = delete;
    ~GuardedBuffers();

  private:
    Sequence &sequence_;
    std::vector<Pages> copies_;
};

} // namespace hetsched::portable::detail
