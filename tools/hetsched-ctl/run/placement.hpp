// SPDX-License-Identifier: MIT
// hetsched-ctl run --on
#pragma once

#include <string>

namespace hetsched::ctl {

/// Sets the environment so that the program starts on the unit named `wanted`, or with "auto" on
/// the one where it should finish first. Throws if a named unit cannot be used. With no host, or if
/// "auto" finds no unit, it warns and changes nothing.
/// `memory` is what it may take, or zero if that is not known.
void place_program(const std::string &wanted, std::uint64_t memory);

} // namespace hetsched::ctl
