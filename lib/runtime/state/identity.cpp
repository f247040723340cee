// SPDX-License-Identifier: MIT
#include "runtime/state/identity.hpp"

#include "base/fork.hpp"
#include "runtime/state/bytes.hpp"

#include <map>
#include <mutex>

namespace hetsched::detail {
namespace {

constexpr std::string_view start_prefix = "starting state ";

struct ChecksumWriter final : std::streambuf {
    std::streamsize xsputn(const char *from, std::streamsize count) override {
        checksum.add(from, count);
        return count;
    }

    Checksum checksum;
};

std::uint64_t checksum_of(const untyped::State &state) {
    ChecksumWriter writer;
    write_state(state, writer);
    return writer.checksum.value();
}

/// The checksum of the state that the latest run left to its caller, by path and problem. The file
/// may hold other bytes: its save failed, another process has taken it further, or a hash table
/// came back from it in another order.
struct EndStates {
    std::mutex mutex;
    std::map<std::pair<std::string, std::string>, std::uint64_t> checksums;
};

} // namespace

StateIdentity::StateIdentity(const StateTag &named, const untyped::State &state, std::string path)
    : task_(named.task), problem_(named.problem), state_(state), path_(std::move(path)) {
    if (!problem_.empty()) {
        return;
    }
    given_ = checksum_of(state);
    if (checksum_of(state) != given_) {
        throw Error(Errc::usage, "the state serializes differently each time, so no run could tell "
                                 "that a state file is its own; name the input with problem()");
    }
    problem_ = std::string(start_prefix) + std::to_string(*given_);
}

bool StateIdentity::was_left_by_run_of(const std::string &problem) const {
    auto &ends = per_process<EndStates>();
    const std::lock_guard lock(ends.mutex);
    const auto end = ends.checksums.find({path_, problem});
    return end != ends.checksums.end() && end->second == given_;
}

Progress StateIdentity::decode(int fd) {
    std::string origin = problem_;
    const auto accepts = [&](const std::string &problem, FileReader saved) {
        if (!given_ || !problem.starts_with(start_prefix)) {
            return given_ && problem.empty(); // release 1.0 did not record the starting state
        }
        if (!was_left_by_run_of(problem) && saved.checksum() != given_) {
            throw Error(Errc::state_file, "was saved for another input: its run started from "
                                          "another state, and the task names no problem()");
        }
        origin = problem;
        return true;
    };
    const Progress progress = decode_state(fd, tag(), state_, accepts);
    problem_ = std::move(origin);
    return progress;
}

void StateIdentity::note_end() const {
    if (!given_) {
        return;
    }
    try {
        const std::uint64_t checksum = checksum_of(state_);
        auto &ends = per_process<EndStates>();
        const std::lock_guard lock(ends.mutex);
        ends.checksums[{path_, problem_}] = checksum;
    } catch (const std::exception &) {
        // No run can start from a state that cannot be serialized.
    }
}

} // namespace hetsched::detail
