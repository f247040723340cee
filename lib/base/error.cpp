// SPDX-License-Identifier: MIT
#include <hetsched/error.hpp>

namespace hetsched {

Error::Error(Errc code, const std::string &message) : runtime_error(message), code_(code) {}

Error::~Error() = default;

} // namespace hetsched
