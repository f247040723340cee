// SPDX-License-Identifier: MIT
#include "devices/signal_guard.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

namespace hetsched::detail {

DriverSignalGuard::DriverSignalGuard() {
    for (std::size_t i = 0; i < signals.size(); ++i) {
        sigaction(signals.at(i), nullptr, &actions_.at(i));
    }
    dl_iterate_phdr(
        [](dl_phdr_info *object, std::size_t, void *addresses) {
            static_cast<std::vector<std::uintptr_t> *>(addresses)->push_back(object->dlpi_addr);
            return 0;
        },
        &load_addresses_);
}

DriverSignalGuard::~DriverSignalGuard() {
    for (std::size_t i = 0; i < signals.size(); ++i) {
        struct sigaction now {};
        sigaction(signals.at(i), nullptr, &now);
        // Another thread of the program may have installed a handler meanwhile. That one stays.
        if (is_in_new_library(reinterpret_cast<void *>(now.sa_handler))) {
            sigaction(signals.at(i), &actions_.at(i), nullptr);
        }
    }
}

bool DriverSignalGuard::is_in_new_library(void *handler) const {
    Dl_info symbol{};
    link_map *object = nullptr;
    return dladdr1(handler, &symbol, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP) != 0 &&
           std::ranges::find(load_addresses_, object->l_addr) == load_addresses_.end();
}

} // namespace hetsched::detail
