// SPDX-License-Identifier: MIT
// Memory from cuMemCreate. Its handle's references and its mappings all share one Holding, so it
// counts until the last of them has gone.
#include "base/fork.hpp"
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/counting/room.hpp"

#include <array>

namespace hetsched::intercept::cuda {
namespace {

struct Mapping {
    std::uint64_t size;
    std::shared_ptr<Holding> memory;
};

using Mappings = std::map<Address, Mapping>;

struct MappingTable {
    std::mutex mutex;
    Mappings mappings;
};

std::shared_ptr<Holding> mapped_at(Address address) {
    auto &table = detail::per_process<MappingTable>();
    const std::lock_guard lock(table.mutex);
    auto found = table.mappings.upper_bound(address);
    if (found == table.mappings.begin()) {
        return nullptr;
    }
    --found;
    return address - found->first < found->second.size ? found->second.memory : nullptr;
}

/// One call may unmap many neighbours, as PyTorch's expandable segments do.
Mappings take_mappings(Address start, std::uint64_t size) {
    auto &table = detail::per_process<MappingTable>();
    Mappings taken;
    const std::lock_guard lock(table.mutex);
    for (auto next = table.mappings.lower_bound(start);
         next != table.mappings.end() && next->first - start < size;) {
        taken.insert(table.mappings.extract(next++));
    }
    return taken;
}

void add_mappings(Mappings mappings) {
    auto &table = detail::per_process<MappingTable>();
    const std::lock_guard lock(table.mutex);
    table.mappings.merge(mappings);
}

/// What is mapped into a sparse or deferred array. A region that is unmapped in pieces other than
/// those in which it was mapped keeps its memory counted until the array is destroyed.
class MappedArray final : public Holding {
  public:
    /// `memory` is null to unmap.
    void map(const ArrayMapping &mapping, std::shared_ptr<Holding> memory) {
        constexpr int mip_tail = 1;
        const auto &[layer, offset, size] = mapping.region.tail;
        Region region{};
        if (mapping.region_type == mip_tail) {
            region = {~0ULL, layer, offset, size};
        } else {
            std::ranges::copy(mapping.region.level, region.begin());
        }
        const std::lock_guard lock(mutex_);
        std::swap(regions_[region], memory);
    }

  private:
    using Region = std::array<unsigned long long, 8>;

    std::mutex mutex_;
    std::map<Region, std::shared_ptr<Holding>> regions_;
};

Result map_arrays(Real &real, ArrayMapping *list, unsigned count, Stream stream) {
    constexpr int mipmapped = 1;
    constexpr int map_operation = 1;
    const DriverCall inside;
    const Result result = real(list, count, stream);
    for (const ArrayMapping &mapping : std::span(list, result == success ? count : 0)) {
        const Key key(mapping.resource_type == mipmapped ? Key::mipmap : Key::array, mapping.array);
        auto array = std::dynamic_pointer_cast<MappedArray>(holdings::find(key));
        if (!array) {
            array = std::make_shared<MappedArray>();
            holdings::insert(key, array, Place::current());
        }
        array->map(mapping, mapping.operation == map_operation
                                ? holdings::find({Key::physical, mapping.handle})
                                : nullptr);
    }
    return result;
}

} // namespace

Result cuMemCreate(PhysicalHandle *handle, std::size_t bytes, const MemoryProperties *properties,
                   unsigned long long flags) {
    const void *caller = HETSCHED_CALLER;
    CardMemory *card = nullptr;
    if (properties != nullptr && properties->location.type == Location::on_device && bytes != 0 &&
        !is_nested()) {
        const DriverCall inside;
        card = CardMemory::of(properties->location.id);
    }
    const auto create = [&](Claim *claim) {
        const DriverCall inside;
        const Result result = HETSCHED_REAL(cuMemCreate)(handle, bytes, properties, flags);
        if (result == success) {
            if (claim != nullptr) {
                claim->commit(bytes);
            }
            holdings::insert({Key::physical, *handle}, hold(card, bytes, caller));
        }
        return result;
    };
    if (card == nullptr) {
        return create(nullptr);
    }
    card->prepare(); // it needs no context there
    card->announce();
    return with_room(*card, {.bytes = bytes, .piece = true},
                     [&](Claim &claim) { return create(&claim); });
}

Result cuMemRelease(PhysicalHandle handle) {
    return holdings::destroy({Key::physical, handle}, HETSCHED_REAL(cuMemRelease), handle);
}

Result cuMemRetainAllocationHandle(PhysicalHandle *handle, void *address) {
    const DriverCall inside;
    const Result result = HETSCHED_REAL(cuMemRetainAllocationHandle)(handle, address);
    if (auto memory = result == success ? mapped_at(reinterpret_cast<Address>(address)) : nullptr) {
        holdings::retain({Key::physical, *handle}, std::move(memory));
    }
    return result;
}

Result cuMemMap(Address address, std::size_t size, std::size_t offset, PhysicalHandle handle,
                unsigned long long flags) {
    const DriverCall inside;
    auto memory = holdings::find({Key::physical, handle});
    const Result result = HETSCHED_REAL(cuMemMap)(address, size, offset, handle, flags);
    if (result == success && memory) {
        add_mappings({{address, {size, std::move(memory)}}});
    }
    return result;
}

/// Page tables take card memory.
Result cuMemSetAccess(Address address, std::size_t size, const void *access, std::size_t count) {
    return retry_with_room(
        [&] { return HETSCHED_REAL(cuMemSetAccess)(address, size, access, count); });
}

Result cuMemUnmap(Address address, std::size_t size) {
    if (defer_at_exit(cuMemUnmap, address, size)) {
        return success;
    }
    const DriverCall inside;
    Mappings taken = take_mappings(address, size);
    const Result result = HETSCHED_REAL(cuMemUnmap)(address, size);
    if (result != success) {
        add_mappings(std::move(taken));
    }
    return result;
}

Result cuMemMapArrayAsync(ArrayMapping *list, unsigned count, Stream stream) {
    return map_arrays(HETSCHED_REAL(cuMemMapArrayAsync), list, count, stream);
}

Result cuMemMapArrayAsync_ptsz(ArrayMapping *list, unsigned count, Stream stream) {
    return map_arrays(HETSCHED_REAL(cuMemMapArrayAsync_ptsz), list, count, stream);
}

/// Exports a range as a dma-buf, as for a network card.
Result cuMemGetHandleForAddressRange(void *handle, Address address, std::size_t size, int type,
                                     unsigned long long flags) {
    const DriverCall inside;
    const Result result =
        HETSCHED_REAL(cuMemGetHandleForAddressRange)(handle, address, size, type, flags);
    if (result != success) {
        return result;
    }
    if (!mapped_at(address)) {
        obstruct_allocation(address, HETSCHED_OBSTACLE_SHARED);
        return result;
    }
    auto &table = detail::per_process<MappingTable>();
    const std::lock_guard lock(table.mutex);
    for (const auto &[start, mapping] : table.mappings) {
        if (start < address + size && address < start + mapping.size) {
            mapping.memory->add(HETSCHED_OBSTACLE_SHARED);
        }
    }
    return result;
}

} // namespace hetsched::intercept::cuda
