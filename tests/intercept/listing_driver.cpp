// SPDX-License-Identifier: MIT
// A libcuda.so.1 that only lists cards, by the rules that NVIDIA documents for CUDA_VISIBLE_DEVICES
// and CUDA_DEVICE_ORDER. LISTED_CARDS has each card's number of multiprocessors, in the order of
// their buses; a negative number makes it a MIG partition. Card N's UUID repeats the byte 0xa0 + N.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

namespace {

struct Card {
    int bus;
    int multiprocessors;
    bool partition;

    [[nodiscard]] std::string name() const {
        std::string text = partition ? "MIG-" : "GPU-";
        for (int i = 0; i < 16; ++i) {
            text += i == 4 || i == 6 || i == 8 || i == 10 ? "-a" : "a";
            text += std::to_string(bus);
        }
        return text;
    }
};

std::vector<Card> visible;

std::vector<Card> installed() {
    std::istringstream sizes(std::getenv("LISTED_CARDS"));
    std::vector<Card> cards;
    for (int size = 0; sizes >> size;) {
        cards.push_back({static_cast<int>(cards.size()), std::abs(size), size < 0});
    }
    if (std::getenv("CUDA_DEVICE_ORDER") == nullptr) {
        std::ranges::stable_sort(cards, std::greater(), &Card::multiprocessors);
    }
    return cards;
}

std::vector<Card> selected(const std::vector<Card> &cards, const char *setting) {
    std::vector<Card> chosen;
    std::istringstream entries(setting);
    for (std::string entry; std::getline(entries, entry, ',');) {
        std::vector<Card> matches;
        for (std::size_t i = 0; i < cards.size(); ++i) {
            if (entry == std::to_string(i) || cards[i].name().starts_with(entry)) {
                matches.push_back(cards[i]);
            }
        }
        if (matches.size() != 1) {
            break;
        }
        chosen.push_back(matches[0]);
    }
    return chosen;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

int cuInit(unsigned /*flags*/) {
    const char *setting = std::getenv("CUDA_VISIBLE_DEVICES");
    visible = setting != nullptr ? selected(installed(), setting) : installed();
    if (const auto first = std::ranges::find(visible, true, &Card::partition);
        first != visible.end()) {
        visible = {*first};
    }
    constexpr int no_device = 100;
    return visible.empty() ? no_device : 0;
}

int cuDeviceGetCount(int *count) {
    *count = static_cast<int>(visible.size());
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int room, int device) {
    std::snprintf(name, room, "Listed%s", visible.at(device).partition ? " MIG 1g.10gb" : "");
    return 0;
}

int cuDeviceGetUuid_v2(void *uuid, int device) {
    std::memset(uuid, 0xa0 + visible.at(device).bus, 16);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    constexpr int multiprocessors = 16;
    constexpr int pci_bus = 33;
    const Card &card = visible.at(device);
    *value = attribute == multiprocessors ? card.multiprocessors
             : attribute == pci_bus       ? card.bus
                                          : 1;
    return 0;
}
}
#pragma GCC visibility pop
