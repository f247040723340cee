// SPDX-License-Identifier: MIT
// Tells which library has called a hook.
#pragma once

#include <link.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string_view>

namespace hetsched::intercept::cuda {

/// Whether the code is in a library whose file name begins with `prefix`. dladdr() would search the
/// object's symbols too, which takes milliseconds in PyTorch.
inline bool lies_in_library(std::uintptr_t code, std::string_view prefix) {
    auto holds_code = [&](const dl_phdr_info &object) {
        const std::string_view path(object.dlpi_name != nullptr ? object.dlpi_name : "");
        const std::uintptr_t offset = code - object.dlpi_addr;
        return path.substr(path.rfind('/') + 1).starts_with(prefix) &&
               std::ranges::any_of(std::span(object.dlpi_phdr, object.dlpi_phnum),
                                   [&](const auto &segment) {
                                       return segment.p_type == PT_LOAD &&
                                              offset - segment.p_vaddr < segment.p_memsz;
                                   });
    };
    const auto visit = [](dl_phdr_info *object, std::size_t, void *test) {
        return int{(*static_cast<decltype(holds_code) *>(test))(*object)};
    };
    return dl_iterate_phdr(visit, &holds_code) != 0;
}

} // namespace hetsched::intercept::cuda
