// SPDX-License-Identifier: MIT
// Our lines in a file that others edit too. They lie between two comments, which also say how to
// restore the file, so nothing else need survive. packaging/debian/hetsched.postrm reads them too.
#pragma once

#include "hetsched-ctl/enable/root.hpp"

namespace hetsched::ctl {

enum class BlockPlace { start, end };

/// The file as it would be without our lines; nothing if we made it, or it is missing.
std::optional<std::string> read_without_block(const Root &root, std::string_view path);

bool has_block(const Root &root, std::string_view path);

/// Each of `lines` ends with a newline and contains "hetsched".
void set_block(Root &root, std::string_view path, const std::string &lines, BlockPlace place);

void remove_block(Root &root, std::string_view path);

} // namespace hetsched::ctl
