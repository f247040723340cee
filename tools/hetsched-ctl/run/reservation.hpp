// SPDX-License-Identifier: MIT
// Makes programs that start together aware of each other's choice of unit.
//
// A program can take many seconds to reach its first launch, and until then the host knows nothing
// of it. So `run` leaves a reservation: an idle task whose name gives the unit. Such tasks cost the
// scheduler nothing, are seen by all users and from all containers, and end with their process.
#pragma once

#include "client/connection.hpp"

#include <vector>

namespace hetsched::ctl {

/// Waits until those who began to choose earlier have finished. Later ones wait in turn until the
/// connection is closed. Nobody can hold the others up for more than two seconds.
void wait_for_turn_to_choose(detail::Connection &host);

/// Reserves the unit until this process or a descendant has a task on it, or this process ends, or
/// a minute has passed.
void reserve_unit(std::uint32_t unit);

/// The uid of each reservation for the unit.
std::vector<std::uint32_t> reservations(const std::vector<hetsched_task> &tasks,
                                        std::uint32_t unit);

} // namespace hetsched::ctl
