// SPDX-License-Identifier: MIT
// A state's portable bytes, kept in memory.
#pragma once

#include <hetsched/untyped.hpp>

#include <iosfwd>
#include <string>

namespace hetsched::detail {

/// Runs the state's own serializer. Throws Errc::state.
void write_state(const untyped::State &state, std::streambuf &to);

/// Replaces the state with what all of `from` holds. Throws Errc::state.
void read_state(const untyped::State &state, std::streambuf &from);

/// A serialized copy of a state.
class Snapshot {
  public:
    /// Returns false, with no copy kept, if the state is larger than `most_bytes`.
    bool take(const untyped::State &state, std::size_t most_bytes);
    void restore(const untyped::State &state);

    /// Frees the memory.
    void drop() { std::string().swap(bytes_); }

  private:
    std::string bytes_;
};

} // namespace hetsched::detail
