// SPDX-License-Identifier: MIT
#pragma once

#include <link.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

namespace hetsched::intercept::opencl {

/// The readable segments of one type, of the library or program in which `address` lies.
inline std::vector<std::string_view> segments_of(const void *address, unsigned type) {
    struct Search {
        ElfW(Addr) address;
        unsigned type;
        std::vector<std::string_view> found{};
    } search{reinterpret_cast<ElfW(Addr)>(address), type};
    dl_iterate_phdr(
        [](dl_phdr_info *object, std::size_t, void *data) {
            Search &wanted = *static_cast<Search *>(data);
            const std::span headers(object->dlpi_phdr, object->dlpi_phnum);
            if (std::ranges::none_of(headers, [&](const auto &header) {
                    return header.p_type == PT_LOAD &&
                           wanted.address - object->dlpi_addr - header.p_vaddr < header.p_memsz;
                })) {
                return 0;
            }
            for (const auto &header : headers) {
                if (header.p_type == wanted.type && (header.p_flags & PF_R) != 0) {
                    const std::uintptr_t start = object->dlpi_addr + header.p_vaddr;
                    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives addresses as integers
                    wanted.found.emplace_back(reinterpret_cast<char *>(start), header.p_memsz);
                }
            }
            return 1;
        },
        &search);
    return search.found;
}

/// Whether the loader in which `address` lies reads that environment variable. No loader can be
/// asked what it supports, and builds of one version differ.
inline bool reads_variable(const void *address, std::string_view name) {
    return std::ranges::any_of(segments_of(address, PT_LOAD), [&](std::string_view segment) {
        return segment.find(name) != std::string_view::npos;
    });
}

} // namespace hetsched::intercept::opencl
