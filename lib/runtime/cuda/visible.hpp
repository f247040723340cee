// SPDX-License-Identifier: MIT
// The CUDA cards that this process sees. It needs no toolkit.
#pragma once

#include <string_view>

namespace hetsched::detail {

/// The cause and the remedy, if this process sees no card; else null.
const char *why_no_card();

/// The driver's index for the card with this identity, or for the first card if it is empty. Throws
/// Errc::no_unit if the card is out of reach.
int find_card_ordinal(std::string_view identity);

} // namespace hetsched::detail
