// SPDX-License-Identifier: MIT
// The tables of the usage database, and their version.
#pragma once

#include "hetsched-ctl/usage/database.hpp"

namespace hetsched::ctl::usage {

/// False if the database is empty. Throws if it is another program's, or a later release's.
bool has_schema(const Database &database);

/// For an empty database, inside a transaction.
void create_schema(const Database &database);

} // namespace hetsched::ctl::usage
