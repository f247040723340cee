// SPDX-License-Identifier: MIT
#include "portable/resume.hpp"

#include "base/warn.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::portable::detail {
namespace {

[[noreturn]] void refuse_state(const std::string &why) {
    throw Error(Errc::state_file,
                "the state file " + why + "; remove it to start again, or use another");
}

class Review {
  public:
    explicit Review(State &state)
        : state_(state), sequence_(state.sequence), history_(state.history),
          saved_inputs_(state.inputs.changes()) {}

    /// Returns false if the file cannot tell, so that the job must start again.
    bool run() {
        if (state_.lacks_history) {
            return !sequence_.ended(state_.cursor) ||
                   std::ranges::all_of(sequence_.blocks(),
                                       [&](const Block &block) { return would_leave(block); });
        }
        state_.inputs.restore({}); // the tests change them again
        for (std::size_t block = 0; block < sequence_.blocks().size(); ++block) {
            const auto exit = history_.exits.find(block);
            const Verdict verdict = exit != history_.exits.end()   ? review_left(exit->second)
                                    : block == state_.cursor.block ? review_current()
                                                                   : replay(block);
            if (verdict != Verdict::same) {
                return verdict == Verdict::carry_on;
            }
        }
        state_.inputs.restore(saved_inputs_);
        return true;
    }

  private:
    enum class Verdict { same, carry_on, unknown };

    /// Whether the block has no test, or one that is true now.
    [[nodiscard]] bool would_leave(const Block &block) const {
        return std::ranges::all_of(block.operations, &Operation::kernel) ||
               std::ranges::any_of(block.operations, [&](const Operation &one) {
                   return one.kernel == nullptr && state_.holds(one);
               });
    }

    /// Calls the test at `at` with the logged buffers as they were then.
    bool held(const Place &at, std::string seen) {
        if (!sequence_.is_valid({at}) || sequence_.ended(at) ||
            sequence_.at(at).kernel != nullptr) {
            refuse_state("records a test that the job does not have");
        }
        const auto buffers = logged_buffers(sequence_, sequence_.at(at));
        swap_contents(buffers, seen);
        const bool result = state_.holds(sequence_.at(at));
        swap_contents(buffers, seen);
        return result;
    }

    /// Checks that the block's tests still give the answers that they gave.
    Verdict replay(std::size_t block) {
        const std::size_t first = next_call_;
        for (; next_call_ < history_.calls.size(); ++next_call_) {
            const auto &[at, seen, answer] = history_.calls[next_call_];
            if (at.block != block) {
                break;
            }
            if (held(at, seen) == answer) {
                continue;
            }
            const Operation &test = sequence_.at(at);
            // A test that is true from the start may be reading a buffer that was not logged, and
            // so may an inner one, whose answers go to and fro.
            if ((test.loop != 0 || at.round == history_.calls[first].at.round) &&
                logged_buffers(sequence_, test).size() < written_buffers(sequence_).size()) {
                return Verdict::unknown;
            }
            refuse_state("has gone past round " + std::to_string(at.round) +
                         (test.loop == 0 ? ", where the test of leave_if() is now true"
                                         : ", where an inner repeat() would now end elsewhere"));
        }
        return Verdict::same;
    }

    void check_rounds(std::size_t block, std::uint64_t begun) const {
        if (const std::uint64_t rounds = sequence_.blocks()[block].rounds(); begun > rounds) {
            refuse_state("has run " + std::to_string(begun) +
                         " rounds of a repeat() that now has " + std::to_string(rounds));
        }
    }

    Verdict review_current() {
        Cursor &at = state_.cursor;
        const bool has_begun =
            (at.operation | at.group) != 0 || std::ranges::any_of(at.inner, &Cursor::Inner::round);
        check_rounds(at.block, at.round + (has_begun ? 1 : 0));
        // The tests here will be called again soon, so their side effects need not be repeated now.
        // A later review then repeats only the calls that this process has seen.
        history_.forget_calls_from(at.block);
        state_.inputs.restore(saved_inputs_);
        if (at.round == sequence_.blocks()[at.block].rounds()) {
            state_.leave_block(at, std::nullopt, saved_inputs_, {});
        }
        return Verdict::carry_on;
    }

    Verdict review_left(History::Exit &exit) {
        const std::size_t block = exit.at.block;
        check_rounds(block, exit.at.round + (exit.seen ? 1 : 0));
        const auto swap_exit_buffers = [&] {
            if (exit.buffers) {
                swap_contents(exit_buffers(sequence_, block), *exit.buffers);
            }
        };
        swap_exit_buffers();
        if (replay(block) == Verdict::unknown) {
            return Verdict::unknown;
        }
        state_.inputs.restore(exit.inputs);
        if (exit.seen ? held(exit.at, *exit.seen)
                      : exit.at.round == sequence_.blocks()[block].rounds()) {
            swap_exit_buffers();
            return Verdict::same;
        }
        if (!exit.buffers) {
            refuse_state("has left a repeat() that now goes on, and later launches have "
                         "overwritten its buffers");
        }
        state_.cursor = exit.at;
        std::optional<std::string> seen = std::move(exit.seen);
        history_.rewind_to(block);
        if (seen) {
            if (logs_calls(sequence_, sequence_.at(state_.cursor))) {
                history_.add({state_.cursor, std::move(*seen)});
            }
            state_.advance(state_.cursor, {});
        }
        return Verdict::carry_on;
    }

    State &state_;
    const Sequence &sequence_;
    History &history_;
    const Inputs::Changes saved_inputs_;
    std::size_t next_call_ = 0;
};

} // namespace

void review_resumed(State &state) {
    State::Backup backup = std::exchange(state.backup, std::nullopt).value();
    if (backup.cursor == state.cursor) {
        return; // this Job was stopped there, and its tests have seen all that went before
    }
    const auto put_back = [&] {
        swap_contents(written_buffers(state.sequence), backup.buffers);
        state.inputs.restore(backup.inputs);
        state.cursor = backup.cursor;
        state.history = std::move(backup.history);
    };
    try {
        if (Review(state).run()) {
            return;
        }
    } catch (...) {
        put_back();
        throw;
    }
    put_back();
    hetsched::detail::warn("the state file does not show where this job's leave_if() would be "
                           "true, so the job starts again");
}

} // namespace hetsched::portable::detail
