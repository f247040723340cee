// SPDX-License-Identifier: MIT
// What the C++ API throws.
#pragma once

#include <hetsched/hetsched.h>

#include <stdexcept>
#include <string>

namespace hetsched {

/// Later releases may add values.
enum class Errc {
    usage = 1,      ///< the request is wrong: an unknown name, a kind that the task has no code for
    no_unit = 2,    ///< no unit can take the task: none of its kinds, or none with enough memory
    host = 3,       ///< the host refused: a restricted unit, too many tasks, a task within a task
    build = 4,      ///< device code did not compile; the message has the log
    device = 5,     ///< a call to a device's driver failed
    state = 6,      ///< the state could not be written, or read back
    state_file = 7, ///< corrupt, foreign, newer, in use, or impossible to replace
};

/// what() gives the cause and the remedy.
class HETSCHED_EXPORT Error : public std::runtime_error {
  public:
    Error(Errc code, const std::string &message);
    ~Error() override;

    [[nodiscard]] Errc code() const noexcept { return code_; }

  private:
    Errc code_;
};

} // namespace hetsched
