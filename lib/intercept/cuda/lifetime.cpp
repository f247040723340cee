// SPDX-License-Identifier: MIT
// Every way to make or destroy a context or a stream. A new context needs room and is
// counted. The shim stops using one before it is destroyed, and its memory goes with it.
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/counting/room.hpp"
#include "intercept/cuda/hooks.hpp"
#include "intercept/cuda/stream_lane.hpp"

#include <array>
#include <list>

namespace hetsched::intercept::cuda {
namespace {

/// The references to each card's primary context that the shim has seen taken; the driver may know
/// of more. Cards beyond the table have none.
std::array<std::atomic<long>, 256> references;

bool is_listed(int card) {
    return static_cast<unsigned>(card) < references.size();
}

enum class ContextKind { primary, created };

/// `handle` is where the call puts the context, if it gives it.
template <typename Call>
Result create_context(ContextKind kind, int ordinal, const ContextHandle *handle, Call call) {
    const bool primary = kind == ContextKind::primary;
    CardMemory *card = is_nested() ? nullptr : call_inside([&] { return CardMemory::of(ordinal); });
    if (card == nullptr || (primary && card->has_primary())) {
        return call_inside(call);
    }
    // The probe makes a context too, which must not be taken for this one.
    card->prepare();
    if (card->is_measured_alone()) {
        card->announce();
    }
    const Result result =
        with_room(*card, {.bytes = card->context_guess(), .essential = true}, [&](Claim &claim) {
            const DriverCall inside;
            const CardMemory::Sample before = card->sample();
            const Result made = call();
            if (made == success) {
                claim.commit(
                    card->add_context(handle != nullptr ? *handle : nullptr, primary, before));
            }
            return made;
        });
    if (result == success) {
        card->announce();
    }
    return result;
}

template <typename... Args>
Result create(Real &real, int card, ContextHandle *context, Args... args) {
    return create_context(ContextKind::created, card, context, [&] {
        const Result result = real(context, args..., card);
        note_current_context();
        return result;
    });
}

/// A context that the driver may be about to destroy. The shim does not use it meanwhile.
class EndingContext {
  public:
    /// A null `key` is the primary context.
    EndingContext(CardMemory &card, ContextHandle key)
        : card_(card), key_(key), serial_(holdings::next_serial()),
          others_(card.created_contexts()), context_(card.take_context(key)) {}
    EndingContext(const EndingContext &) = delete;
    EndingContext &operator=(const EndingContext &) = delete;
    ~EndingContext() {
        if (context_) {
            card_.put_context_back(key_, *context_);
        }
    }

    [[nodiscard]] const CardMemory &card() const { return card_; }

    /// Later entries are another thread's, which has been given the same handle. What was allocated
    /// in a green context belongs to the primary one, and what has no known context to the last.
    void ended() {
        const bool last = !card_.has_context();
        holdings::erase_if([&](const holdings::Entry &entry) {
            const auto &[card, context] = entry.owner;
            return card == &card_ && entry.serial < serial_ &&
                   (key_ != nullptr ? context == key_ || (last && context == nullptr)
                                    : !others_.contains(context));
        });
        if (context_) {
            card_.release(context_->bytes);
            context_.reset();
        }
        Reserve::update_all(card_);
    }

  private:
    CardMemory &card_;
    ContextHandle key_;
    std::uint64_t serial_;
    std::set<ContextHandle> others_;
    std::optional<CardMemory::KnownContext> context_;
};

/// Nothing if the driver does not say.
std::optional<bool> primary_is_active(int card) {
    unsigned flags = 0;
    int active = 0;
    return HETSCHED_REAL(cuDevicePrimaryCtxGetState)(card, &flags, &active) == success
               ? std::optional(active != 0)
               : std::nullopt;
}

bool is_current(ContextHandle handle) {
    ContextHandle current = nullptr;
    return HETSCHED_REAL(cuCtxGetCurrent)(&current) == success && current == handle;
}

/// With `may_survive`, the call only drops a reference, and pops the context if that is the last.
Result destroy(Real &real, ContextHandle handle, bool may_survive = false) {
    if (defer_at_exit(destroy, std::ref(real), handle, may_survive)) {
        return success;
    }
    const DriverCall inside;
    Context::forget([&](const Context &context) { return context.handle == handle; });
    std::optional<EndingContext> ending;
    CardMemory::for_each([&](CardMemory &card) {
        if (const auto key = card.key_of(handle)) {
            ending.emplace(card, *key);
        }
    });
    const Result result = real(handle);
    note_current_context();
    if (result == success && ending && !(may_survive && is_current(handle))) {
        ending->ended();
    }
    return result;
}

Result reset(Real &real, int ordinal, bool may_survive = false) {
    if (defer_at_exit(reset, std::ref(real), ordinal, may_survive)) {
        return success;
    }
    const DriverCall inside;
    Context::forget([&](const Context &context) { return context.device == ordinal; });
    CardMemory *card = CardMemory::of(ordinal);
    if (card == nullptr) {
        return real(ordinal);
    }
    EndingContext ending(*card, nullptr);
    const Result result = real(ordinal);
    if (result == success && !(may_survive && primary_is_active(ordinal).value_or(false))) {
        ending.ended();
    }
    return result;
}

Result release_primary(Real &real, int card) {
    if (defer_at_exit(release_primary, std::ref(real), card)) {
        return success;
    }
    const DriverCall inside;
    return is_listed(card) && --references[card] > 0 ? real(card) : reset(real, card, true);
}

Result destroy_stream(Real &real, Stream stream) {
    if (defer_at_exit(destroy_stream, std::ref(real), stream)) {
        return success;
    }
    const DriverCall inside;
    StreamLane::retire(stream);
    return real(stream);
}

} // namespace

/// A stream takes a little of the card's memory.
Result cuStreamCreate(Stream *stream, unsigned flags) {
    return retry_with_room([&] { return HETSCHED_REAL(cuStreamCreate)(stream, flags); });
}

Result cuStreamCreateWithPriority(Stream *stream, unsigned flags, int priority) {
    return retry_with_room(
        [&] { return HETSCHED_REAL(cuStreamCreateWithPriority)(stream, flags, priority); });
}

Result cuStreamDestroy(Stream stream) {
    return destroy_stream(HETSCHED_REAL(cuStreamDestroy), stream);
}

Result cuStreamDestroy_v2(Stream stream) {
    return destroy_stream(HETSCHED_REAL(cuStreamDestroy_v2), stream);
}

Result cuCtxCreate(ContextHandle *context, unsigned flags, int card) {
    return create(HETSCHED_REAL(cuCtxCreate), card, context, flags);
}

Result cuCtxCreate_v2(ContextHandle *context, unsigned flags, int card) {
    return create(HETSCHED_REAL(cuCtxCreate_v2), card, context, flags);
}

Result cuCtxCreate_v3(ContextHandle *context, void *affinities, int count, unsigned flags,
                      int card) {
    return create(HETSCHED_REAL(cuCtxCreate_v3), card, context, affinities, count, flags);
}

Result cuCtxCreate_v4(ContextHandle *context, void *parameters, unsigned flags, int card) {
    return create(HETSCHED_REAL(cuCtxCreate_v4), card, context, parameters, flags);
}

Result cuCtxDestroy(ContextHandle context) {
    return destroy(HETSCHED_REAL(cuCtxDestroy), context);
}

Result cuCtxDestroy_v2(ContextHandle context) {
    return destroy(HETSCHED_REAL(cuCtxDestroy_v2), context);
}

Result cuCtxDetach(ContextHandle context) {
    return destroy(HETSCHED_REAL(cuCtxDetach), context, true);
}

/// This also retains the primary context, and may so make it.
Result cuGreenCtxCreate(void **green, void *resources, int card, unsigned flags) {
    return create_context(ContextKind::primary, card, nullptr, [&] {
        return HETSCHED_REAL(cuGreenCtxCreate)(green, resources, card, flags);
    });
}

/// This also releases the primary context, and may so destroy it.
Result cuGreenCtxDestroy(void *green) {
    const DriverCall inside;
    Context::forget([](const Context &) { return true; });
    std::list<EndingContext> primaries;
    CardMemory::for_each([&](CardMemory &card) {
        if (card.has_primary() && references.at(card.ordinal) <= 0) {
            primaries.emplace_back(card, nullptr);
        }
    });
    const Result result = HETSCHED_REAL(cuGreenCtxDestroy)(green);
    for (EndingContext &primary : primaries) {
        if (!primary_is_active(primary.card().ordinal).value_or(true)) {
            primary.ended();
        }
    }
    return result;
}

Result cuDevicePrimaryCtxRetain(ContextHandle *context, int card) {
    const Result result = create_context(ContextKind::primary, card, context, [&] {
        return HETSCHED_REAL(cuDevicePrimaryCtxRetain)(context, card);
    });
    if (result == success && is_listed(card)) {
        ++references[card];
    }
    return result;
}

Result cuDevicePrimaryCtxRelease(int card) {
    return release_primary(HETSCHED_REAL(cuDevicePrimaryCtxRelease), card);
}

Result cuDevicePrimaryCtxRelease_v2(int card) {
    return release_primary(HETSCHED_REAL(cuDevicePrimaryCtxRelease_v2), card);
}

/// This version may drop the references too, and counting too few is safe.
Result cuDevicePrimaryCtxReset(int card) {
    if (is_listed(card)) {
        references[card] = 0;
    }
    return reset(HETSCHED_REAL(cuDevicePrimaryCtxReset), card);
}

Result cuDevicePrimaryCtxReset_v2(int card) {
    return reset(HETSCHED_REAL(cuDevicePrimaryCtxReset_v2), card);
}

} // namespace hetsched::intercept::cuda
