// SPDX-License-Identifier: MIT
// No Holding is destroyed with the table's lock held.
#include "intercept/cuda/counting/holdings.hpp"

#include "base/fork.hpp"

#include <bit>
#include <unordered_map>
#include <utility>
#include <vector>

namespace hetsched::intercept::cuda {
namespace {

struct KeyHash {
    std::size_t operator()(const Key &key) const noexcept { return key.value + key.kind; }
};

struct HoldingTable {
    std::mutex mutex;
    std::unordered_map<Key, holdings::Entry, KeyHash> entries;
    std::uint64_t serial = 0;
    std::atomic<long> unmeasurable = 0;
};

HoldingTable &holding_table() {
    return detail::per_process<HoldingTable>();
}

} // namespace

Holding::~Holding() {
    if (card_ != nullptr) {
        card_->release(bytes_);
        card_->managed_bytes -= (obstacles_ & 1U << HETSCHED_OBSTACLE_MANAGED) != 0 ? bytes_ : 0;
    }
    for (unsigned bits = obstacles_; bits != 0; bits &= bits - 1) {
        remove_obstacle(static_cast<hetsched_obstacle>(std::countr_zero(bits)));
    }
    if (unmeasurable_) {
        --holding_table().unmeasurable;
    }
}

void Holding::add(hetsched_obstacle obstacle) {
    const unsigned bit = 1U << obstacle;
    if ((obstacles_.fetch_or(bit) & bit) != 0) {
        return;
    }
    add_obstacle(obstacle);
    if (obstacle == HETSCHED_OBSTACLE_MANAGED) {
        set_unmeasurable();
        if (card_ != nullptr) {
            card_->managed_bytes += bytes_;
        }
    }
}

void Holding::set_unmeasurable() {
    if (!unmeasurable_.exchange(true)) {
        ++holding_table().unmeasurable;
    }
}

std::shared_ptr<Holding> Holding::imported() {
    auto holding = std::make_shared<Holding>();
    holding->add(HETSCHED_OBSTACLE_SHARED);
    holding->set_unmeasurable();
    return holding;
}

bool Holding::any_unmeasurable() {
    return holding_table().unmeasurable != 0;
}

void holdings::insert(Key key, std::shared_ptr<Holding> holding, Place owner) {
    HoldingTable &table = holding_table();
    Entry entry{std::move(holding), owner};
    const std::lock_guard lock(table.mutex);
    entry.serial = table.serial++;
    std::swap(table.entries[key], entry);
}

void holdings::retain(Key key, std::shared_ptr<Holding> holding, Place owner) {
    HoldingTable &table = holding_table();
    const std::lock_guard lock(table.mutex);
    if (Entry &entry = table.entries[key]; entry.holding) {
        ++entry.references;
    } else {
        entry = {std::move(holding), owner, 1, table.serial++};
    }
}

std::shared_ptr<Holding> holdings::find(Key key) {
    HoldingTable &table = holding_table();
    const std::lock_guard lock(table.mutex);
    const auto found = table.entries.find(key);
    return found != table.entries.end() ? found->second.holding : nullptr;
}

void holdings::obstruct(Key key, hetsched_obstacle obstacle, Place owner) {
    HoldingTable &table = holding_table();
    const std::lock_guard lock(table.mutex);
    Entry &entry = table.entries[key];
    if (!entry.holding) {
        entry = {std::make_shared<Holding>(), owner, 1, table.serial++};
    }
    entry.holding->add(obstacle);
}

holdings::Entry holdings::take(Key key) {
    HoldingTable &table = holding_table();
    const std::lock_guard lock(table.mutex);
    const auto found = table.entries.find(key);
    if (found == table.entries.end()) {
        return {};
    }
    if (--found->second.references != 0) {
        return found->second;
    }
    return std::move(table.entries.extract(found).mapped());
}

std::uint64_t holdings::next_serial() {
    HoldingTable &table = holding_table();
    const std::lock_guard lock(table.mutex);
    return table.serial;
}

void holdings::erase_if(const std::function<bool(const Entry &)> &matches) {
    HoldingTable &table = holding_table();
    std::vector<std::shared_ptr<Holding>> erased;
    const std::lock_guard lock(table.mutex);
    for (auto entry = table.entries.begin(); entry != table.entries.end();) {
        if (matches(entry->second)) {
            erased.push_back(std::move(entry->second.holding));
            entry = table.entries.erase(entry);
        } else {
            ++entry;
        }
    }
}

void obstruct_allocation(Address address, hetsched_obstacle obstacle) {
    Address base = 0;
    if (std::size_t size = 0;
        !holdings::find({Key::address, address}) &&
        HETSCHED_REAL(cuMemGetAddressRange_v2)(&base, &size, address) == success) {
        address = base;
    }
    holdings::obstruct({Key::address, address}, obstacle, Place::current());
}

} // namespace hetsched::intercept::cuda
