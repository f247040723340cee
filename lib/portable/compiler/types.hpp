// SPDX-License-Identifier: MIT
// libclang's types as ours.
#pragma once

#include "unit.hpp"

namespace hetsched::clc {

/// Counts one level of recursion for as long as it lives. There is a limit because compilers
/// recurse over what we write.
class Nesting {
  public:
    Nesting(unsigned &depth, CXCursor at, unsigned limit = 4096) : depth_(depth) {
        if (depth_ >= limit) {
            throw CompileError(place_of(at), "this is nested too deeply; divide it into parts");
        }
        ++depth_;
    }
    ~Nesting() { --depth_; }
    Nesting(const Nesting &) = delete;
    Nesting &operator=(const Nesting &) = delete;

  private:
    unsigned &depth_;
};

class Types {
  public:
    explicit Types(std::deque<Type> &storage) : storage_(storage) {}

    /// Throws CompileError, at `user`, if the type is outside the subset.
    const Type &read(CXType type, CXCursor user);

    const Type &integer(std::size_t bytes, bool is_signed);
    const Type &vector_of(const Type &lane, std::size_t count);
    const Type &pointer_to(const Type &element);

  private:
    const Type &intern(Type type);
    const Type &record(CXType type, CXCursor user);

    std::deque<Type> &storage_;
    std::map<std::string, const Type *> named_;
    CursorMap<const Type *> records_;
    std::map<const Type *, std::size_t> members_; ///< of each record, with those of its members
    unsigned depth_ = 0;
};

/// The address space of an object of this type.
Space space_of(CXType type);

/// The address space that an expression points to.
Space space_pointed_to(CXCursor pointer);

/// The indexes of the fields that lead to the member, through any anonymous structs and unions.
std::vector<std::size_t> path_to_member(const Type &record, const std::string &name);

} // namespace hetsched::clc
