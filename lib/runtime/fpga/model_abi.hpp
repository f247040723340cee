// SPDX-License-Identifier: MIT
// What a simulated image offers: a shared library that exports one Model.
#pragma once

#include <cstdint>

namespace hetsched::detail {

/// A core is used by one thread at a time. Offsets are multiples of 4, below `window_size`.
struct Model {
    /// The exported name, which changes with any change to this struct.
    static constexpr const char *symbol = "hetsched_fpga_model_1";

    std::uint32_t window_size;
    void *(*create)(); ///< a core that has just left reset
    void (*destroy)(void *core);
    /// Each is one transaction, and false if the bus gave an error or no answer.
    bool (*read)(void *core, std::uint32_t offset, std::uint32_t *value);
    bool (*write)(void *core, std::uint32_t offset, std::uint32_t value);
    void (*run)(void *core, std::uint32_t clocks);
};

} // namespace hetsched::detail
