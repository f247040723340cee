// SPDX-License-Identifier: MIT
// A plate as a PNG file.
#pragma once

#include "heat.hpp"

#include <span>
#include <string>

namespace examples::heat {

/// Throws std::invalid_argument if write_picture() is sure to fail. Touches nothing.
void check_writable(const std::string &path);

/// A pixel for each cell, from black through red to white. Throws std::system_error.
void write_picture(const std::string &path, const HeatProblem &problem,
                   std::span<const float> cells);

} // namespace examples::heat
