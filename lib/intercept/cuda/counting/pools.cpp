// SPDX-License-Identifier: MIT
// The stream-ordered allocator. What counts is what each pool has reserved, so an allocation asks
// only for what the pool cannot spare, and a free changes nothing until the pool shrinks.
#include "intercept/cuda/context.hpp"
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/counting/room.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::intercept::cuda {
namespace {

constinit Real real_pool_attribute("cuMemPoolGetAttribute");
constinit Real real_pool_trim("cuMemPoolTrimTo");

class CardPool final : public Reserve {
  public:
    CardPool(CardMemory &card, Pool pool, std::uint64_t max_size)
        : Reserve(card), pool_(pool), max_size_(max_size) {
        real_pool_attribute.exists();
        real_pool_trim.exists();
    }

    std::optional<std::uint64_t> used() {
        const RelaxedIfCapturing relaxed;
        return attribute(used_now);
    }

    /// Whether the pool's own bound refuses this, whatever the card has.
    [[nodiscard]] bool overflows(std::uint64_t used, std::uint64_t bytes) const {
        return max_size_ != 0 && bytes > max_size_ - std::min(used, max_size_);
    }

  private:
    static constexpr int reserved_now = 5;
    static constexpr int used_now = 7;

    std::optional<std::uint64_t> attribute(int which) {
        std::uint64_t value = 0;
        return real_pool_attribute(pool_, which, static_cast<void *>(&value)) == success
                   ? std::optional(value)
                   : std::nullopt;
    }

    std::optional<std::uint64_t> read() override { return attribute(reserved_now); }
    void give_back() override { real_pool_trim(pool_, std::size_t{0}); }

    Pool pool_;
    std::uint64_t max_size_;
};

/// Its allocations count one by one, as those of cuMemAllocManaged do.
class ManagedPool final : public Holding {};

/// Makes the pool's entry, unless it has one.
std::shared_ptr<Holding> note_pool(Pool pool, int type, Location location,
                                   std::uint64_t max_size = 0) {
    const Key key(Key::pool, pool);
    if (auto known = holdings::find(key)) {
        return known;
    }
    CardMemory *card = location.type == Location::on_device ? CardMemory::of(location.id) : nullptr;
    if (type == managed_type) {
        holdings::retain(key, std::make_shared<ManagedPool>());
    } else if (card == nullptr) {
        holdings::retain(key, std::make_shared<Holding>());
    } else {
        const auto fresh = std::make_shared<CardPool>(*card, pool, max_size);
        holdings::retain(key, fresh);
        if (holdings::find(key) == fresh) {
            Reserve::enlist(fresh);
        }
    }
    return holdings::find(key);
}

std::shared_ptr<Holding> note_card_pool(Pool pool, int card) {
    return note_pool(pool, 0, {Location::on_device, card});
}

Result get_card_pool(Real &real, Pool *pool, int card) {
    const DriverCall inside;
    const Result result = real(pool, card);
    if (result == success) {
        note_card_pool(*pool, card);
    }
    return result;
}

Result get_pool_at(Real &real, Pool *pool, Location *location, int type) {
    const DriverCall inside;
    const Result result = real(pool, location, type);
    if (result == success && location != nullptr) {
        note_pool(*pool, type, *location);
    }
    return result;
}

bool is_captured(Stream stream) {
    return StreamLane::queries_suspended() && !executes(stream);
}

/// cuStreamGetDevice is only in recent drivers.
Place place_of(Stream stream) {
    const Place current = Place::current();
    ContextHandle context = nullptr;
    if (stream == handle_of(DefaultStream::legacy) ||
        stream == handle_of(DefaultStream::per_thread) ||
        HETSCHED_REAL(cuStreamGetCtx)(stream, &context) != success || context == current.context) {
        return current;
    }
    const PushedContext pushed(context);
    return Place::current();
}

std::shared_ptr<Holding> current_pool(const CardMemory &card) {
    const RelaxedIfCapturing relaxed;
    Pool pool = nullptr;
    return HETSCHED_REAL(cuDeviceGetMemPool)(&pool, card.ordinal) == success
               ? note_card_pool(pool, card.ordinal)
               : nullptr;
}

/// One call of cuMemAllocAsync or cuMemAllocFromPoolAsync.
template <typename Call> class PoolAllocation {
  public:
    PoolAllocation(Address *address, std::uint64_t bytes, Stream stream, const void *caller,
                   Call call)
        : address_(address), bytes_(bytes), stream_(stream), caller_(caller), call_(call) {}

    /// A null pool is the current one of the stream's card.
    Result from(Pool handle) {
        if (is_nested()) {
            return call_();
        }
        const Result result = attempt(handle);
        // Undoing it has also given back what the pool could not use, so it may fit now.
        return std::exchange(unasked_, 0) != 0 && result != success ? attempt(handle) : result;
    }

  private:
    Result attempt(Pool handle) {
        std::optional<DriverCall> inside(std::in_place);
        // A captured allocation takes its memory when the graph is launched.
        CardMemory *card = bytes_ != 0 && !is_captured(stream_) ? place_of(stream_).card : nullptr;
        if (card == nullptr) {
            return call_();
        }
        pool_ = handle != nullptr ? holdings::find({Key::pool, handle}) : current_pool(*card);
        auto *reserve = dynamic_cast<CardPool *>(pool_.get());
        const bool managed = dynamic_cast<ManagedPool *>(pool_.get()) != nullptr;
        if (pool_ && reserve == nullptr && !managed) {
            return finish(call_()); // it is in host memory
        }
        const auto reserved = reserve != nullptr ? reserve->update() : std::nullopt;
        const auto used = reserved ? reserve->used() : std::nullopt;
        if (!reserved) {
            inside.reset();
            return by_itself(reserve != nullptr ? reserve->card() : *card, managed);
        }
        const std::uint64_t spare = *reserved - std::min(*reserved, used.value_or(0));
        const bool overflows = reserve->overflows(used.value_or(0), bytes_);
        Holding in_flux;
        in_flux.set_unmeasurable();
        Result result = out_of_memory;
        if (bytes_ <= spare || overflows) {
            result = try_once(*reserve, nullptr, 0);
        }
        inside.reset();
        if (result == out_of_memory && !overflows) {
            const std::uint64_t lack = bytes_ <= spare ? bytes_ : bytes_ - spare;
            result = with_room(reserve->card(), {.bytes = lack, .grows = reserve},
                               [&](Claim &claim) { return try_once(*reserve, &claim, lack); });
        }
        return unasked_ != 0 ? ask_afterwards(*reserve) : result;
    }

    Result finish(Result result) {
        if (result == success) {
            holdings::insert({Key::address, *address_}, hold(nullptr, 0, caller_, pool_));
        }
        return result;
    }

    /// For managed memory, and for a driver that does not tell what its pools have.
    Result by_itself(CardMemory &card, bool managed) {
        return with_room(card, {bytes_}, [&](Claim &claim) {
            const DriverCall inside;
            const Result result = call_();
            if (result == success) {
                auto holding = hold(&card, bytes_, caller_, pool_);
                if (managed) {
                    holding->add(HETSCHED_OBSTACLE_MANAGED);
                }
                claim.commit(bytes_);
                holdings::insert({Key::address, *address_}, std::move(holding));
            }
            return result;
        });
    }

    /// Growth beyond the allocation's size is the pool's rounding, for which nothing is refused.
    Result try_once(CardPool &reserve, Claim *claim, std::uint64_t asked) {
        const DriverCall inside;
        const Result result = finish(call_());
        const std::uint64_t growth = result == success ? reserve.take_growth() : 0;
        if (std::min(growth, bytes_) > asked) {
            unasked_ = growth;
        } else if (claim != nullptr && growth != 0) {
            claim->commit(growth);
        }
        return result;
    }

    /// The pool could not use what it had spare. If its growth is refused, it is undone. The
    /// driver trims only what a synchronization has shown to be free; without one, the growth would
    /// stay in the pool for the program's next attempt.
    Result ask_afterwards(CardPool &reserve) {
        Claim claim(reserve.card(), {.bytes = std::min(unasked_, bytes_), .grows = &reserve});
        const bool admitted = claim.next();
        claim.commit(unasked_);
        if (admitted) {
            return success;
        }
        const DriverCall inside;
        cuMemFreeAsync(*address_, stream_);
        const RelaxedCaptureMode relaxed;
        HETSCHED_REAL(cuStreamSynchronize)(stream_);
        reserve.trim();
        return out_of_memory;
    }

    Address *address_;
    std::uint64_t bytes_;
    Stream stream_;
    const void *caller_;
    Call call_;
    std::shared_ptr<Holding> pool_;
    std::uint64_t unasked_ = 0; ///< growth that is not counted yet
};

Result allocate_async(Real &real, DefaultStream default_stream, Address *address, std::size_t bytes,
                      Stream stream, const void *caller) {
    return PoolAllocation(address, bytes, resolve(stream, default_stream), caller,
                          [&] { return real(address, bytes, stream); })
        .from(nullptr);
}

Result allocate_from_pool(Real &real, DefaultStream default_stream, Address *address,
                          std::size_t bytes, Pool pool, Stream stream, const void *caller) {
    return PoolAllocation(address, bytes, resolve(stream, default_stream), caller,
                          [&] { return real(address, bytes, pool, stream); })
        .from(pool);
}

/// A captured free happens when the graph is launched.
Result free_async(Real &real, DefaultStream default_stream, Address address, Stream stream) {
    if (defer_at_exit(free_async, std::ref(real), default_stream, address, stream)) {
        return success;
    }
    const DriverCall inside;
    return !is_captured(resolve(stream, default_stream))
               ? holdings::destroy({Key::address, address}, real, address, stream)
               : real(address, stream);
}

std::shared_ptr<CardPool> card_pool(Pool pool) {
    return std::dynamic_pointer_cast<CardPool>(holdings::find({Key::pool, pool}));
}

} // namespace

Result cuMemAllocAsync(Address *address, std::size_t bytes, Stream stream) {
    return allocate_async(HETSCHED_REAL(cuMemAllocAsync), DefaultStream::legacy, address, bytes,
                          stream, HETSCHED_CALLER);
}

Result cuMemAllocAsync_ptsz(Address *address, std::size_t bytes, Stream stream) {
    return allocate_async(HETSCHED_REAL(cuMemAllocAsync_ptsz), DefaultStream::per_thread, address,
                          bytes, stream, HETSCHED_CALLER);
}

Result cuMemAllocFromPoolAsync(Address *address, std::size_t bytes, Pool pool, Stream stream) {
    return allocate_from_pool(HETSCHED_REAL(cuMemAllocFromPoolAsync), DefaultStream::legacy,
                              address, bytes, pool, stream, HETSCHED_CALLER);
}

Result cuMemAllocFromPoolAsync_ptsz(Address *address, std::size_t bytes, Pool pool, Stream stream) {
    return allocate_from_pool(HETSCHED_REAL(cuMemAllocFromPoolAsync_ptsz),
                              DefaultStream::per_thread, address, bytes, pool, stream,
                              HETSCHED_CALLER);
}

Result cuMemFreeAsync(Address address, Stream stream) {
    return free_async(HETSCHED_REAL(cuMemFreeAsync), DefaultStream::legacy, address, stream);
}

Result cuMemFreeAsync_ptsz(Address address, Stream stream) {
    return free_async(HETSCHED_REAL(cuMemFreeAsync_ptsz), DefaultStream::per_thread, address,
                      stream);
}

Result cuDeviceGetDefaultMemPool(Pool *pool, int card) {
    return get_card_pool(HETSCHED_REAL(cuDeviceGetDefaultMemPool), pool, card);
}

Result cuDeviceGetMemPool(Pool *pool, int card) {
    return get_card_pool(HETSCHED_REAL(cuDeviceGetMemPool), pool, card);
}

Result cuMemGetDefaultMemPool(Pool *pool, Location *location, int type) {
    return get_pool_at(HETSCHED_REAL(cuMemGetDefaultMemPool), pool, location, type);
}

Result cuMemGetMemPool(Pool *pool, Location *location, int type) {
    return get_pool_at(HETSCHED_REAL(cuMemGetMemPool), pool, location, type);
}

Result cuMemPoolCreate(Pool *pool, const PoolProperties *properties) {
    const DriverCall inside;
    const Result result = HETSCHED_REAL(cuMemPoolCreate)(pool, properties);
    if (result == success) {
        note_pool(*pool, properties->memory.type, properties->memory.location,
                  properties->max_size);
    }
    return result;
}

Result cuMemPoolTrimTo(Pool pool, std::size_t keep) {
    const DriverCall inside;
    const Result result = real_pool_trim(pool, keep);
    if (const auto reserve = card_pool(pool)) {
        reserve->update();
    }
    return result;
}

/// The reserve lasts until the pool's last allocation is freed, and each of those keeps it alive.
Result cuMemPoolDestroy(Pool pool) {
    if (defer_at_exit(cuMemPoolDestroy, pool)) {
        return success;
    }
    const DriverCall inside;
    const auto reserve = card_pool(pool);
    if (reserve) {
        reserve->update();
        reserve->set_closed(true);
    }
    const Result result =
        holdings::destroy({Key::pool, pool}, HETSCHED_REAL(cuMemPoolDestroy), pool);
    if (reserve && result != success) {
        reserve->set_closed(false);
    }
    return result;
}

} // namespace hetsched::intercept::cuda
