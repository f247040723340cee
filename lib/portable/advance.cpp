// SPDX-License-Identifier: MIT
// How a job's cursor moves through loops, tests and hooks.
#include "portable/state.hpp"

#include <algorithm>

namespace hetsched::portable::detail {
namespace {

/// What the round that a test leaves adds to those that have been run.
std::uint64_t last_round(const Operation &test) {
    return test.start != 0 ? 1 : 0;
}

} // namespace

std::vector<std::uint64_t> rounds_at(const Sequence &sequence, const Cursor &at, bool leaves) {
    std::vector<std::uint64_t> rounds{at.round + (leaves ? last_round(sequence.at(at)) : 0)};
    for (const Cursor::Inner &inner : at.inner) {
        rounds.push_back(inner.run);
    }
    return rounds;
}

std::vector<std::uint64_t> State::rounds_run() const {
    std::vector<std::uint64_t> all(sequence.repeats());
    const auto note = [&](std::size_t index, const std::vector<std::uint64_t> &rounds) {
        const Block &block = sequence.blocks().at(index);
        for (std::size_t loop = 0; block.is_repeat && loop < rounds.size(); ++loop) {
            all[block.loops.at(loop).number] = rounds[loop];
        }
    };
    for (const auto &[block, rounds] : history.rounds) {
        note(block, rounds);
    }
    if (!sequence.ended(cursor)) {
        note(cursor.block, rounds_at(sequence, cursor, false));
    }
    return all;
}

void State::advance(Cursor &at, const Access &access) {
    const Operation &operation = sequence.at(at);
    at.done += operation.work();
    at.group = 0;
    ++at.operation;
    move_on(at, operation.loop, access);
}

/// `at` has just passed an operation, or a whole inner loop, of this loop's body.
void State::move_on(Cursor &at, std::size_t loop, const Access &access) {
    const Loop &body = sequence.blocks()[at.block].loops[loop];
    const std::uint64_t rounds = at.round_of(loop) + 1;
    for (const Hook &hook : body.hooks) {
        if (hook.position == at.operation && rounds % hook.rounds == 0) {
            access.show(std::nullopt, [&] { call_program([&] { hook.call(rounds); }); });
        }
    }
    if (at.operation != body.end) {
        return;
    }
    const bool is_last = rounds == body.rounds;
    if (loop == 0) {
        at.round = rounds;
        at.operation = 0;
        if (is_last) {
            leave_block(at, std::nullopt, inputs.changes(), access);
        }
        return;
    }
    Cursor::Inner &inner = at.inner_loop(loop);
    inner = {.round = is_last ? 0 : rounds, .run = inner.run + 1};
    if (is_last) {
        move_on(at, body.parent, access);
    } else {
        at.operation = body.first;
    }
}

void State::leave_block(Cursor &at, std::optional<std::string> seen, Inputs::Changes changes,
                        const Access &access) {
    const bool is_repeat = sequence.blocks()[at.block].is_repeat;
    const bool ends_job = seen && !is_repeat;
    if (is_repeat) {
        history.rounds[at.block] = rounds_at(sequence, at, seen.has_value());
    }
    if (keeps_history && (ends_job || is_repeat)) {
        History::Exit exit{at, std::move(seen), {}, std::move(changes)};
        if (keeps_exit_buffers(sequence, at.block)) {
            for (std::size_t i = 0; i < sequence.buffers().size(); ++i) {
                if (is_written_after(sequence, sequence.buffers()[i], at.block)) {
                    access.fetch(i);
                }
            }
            exit.buffers = contents_of(exit_buffers(sequence, at.block));
        }
        history.exits[at.block] = std::move(exit);
    }
    at = {{.block = ends_job ? sequence.blocks().size() : at.block + 1, .done = at.done}};
    if (sequence.ended(at)) {
        inputs.check_large();
    }
}

/// The program knows only the original buffers, and not the guarded copies.
void State::call_program(const std::function<void()> &call) {
    const auto is_guarded = [](const Buffer &buffer) {
        return buffer.written && buffer.memory.data() != buffer.original.data();
    };
    for (const Buffer &buffer : sequence.buffers()) {
        if (is_guarded(buffer)) {
            std::ranges::copy(buffer.memory, buffer.original.begin());
        }
    }
    inputs.before_test();
    call();
    inputs.after_test();
    for (const Buffer &buffer : sequence.buffers()) {
        if (is_guarded(buffer)) {
            std::ranges::copy(buffer.original, buffer.memory.begin());
        }
    }
}

bool State::holds(const Operation &test) {
    bool result = false;
    call_program([&] { result = test.test(); });
    return result;
}

void State::run_test(Cursor &at, const Access &access) {
    const Operation &test = sequence.at(at);
    const bool logs = keeps_history && logs_calls(sequence, test);
    Inputs::Changes changes = keeps_history ? inputs.changes() : Inputs::Changes();
    std::string seen;
    bool held = false;
    access.show(test.tested, [&] {
        const auto contents = [&] { return contents_of(logged_buffers(sequence, test)); };
        seen = logs ? contents() : "";
        held = holds(test);
        if (held && test.loop == 0 && keeps_history && !logs) {
            seen = contents();
        }
    });
    if (held && test.loop == 0) {
        leave_block(at, std::move(seen), std::move(changes), access);
        return;
    }
    if (logs) {
        history.add({at, std::move(seen), held});
    }
    if (!held) {
        advance(at, access);
        return;
    }
    Cursor::Inner &inner = at.inner_loop(test.loop);
    inner = {.round = 0, .run = inner.run + last_round(test)};
    const Loop &left = sequence.blocks()[at.block].loops[test.loop];
    at.operation = left.end;
    move_on(at, left.parent, access);
}

} // namespace hetsched::portable::detail
