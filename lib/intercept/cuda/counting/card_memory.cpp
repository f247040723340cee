// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/card_memory.hpp"

#include "base/fork.hpp"
#include "client/shared_symbol.hpp"
#include "devices/cuda.hpp"
#include "intercept/cuda/context.hpp"
#include "intercept/cuda/counting/reserve.hpp"
#include "intercept/cuda/entry.hpp"
#include "intercept/cuda/parker.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

namespace hetsched::intercept::cuda {
namespace {

constexpr std::uint64_t mebibyte = 1 << 20;
constexpr std::uint64_t gibibyte = 1 << 30;

struct CardTable {
    std::array<std::atomic<CardMemory *>, 256> cards{};
};

constinit Real real_memory_info("cuMemGetInfo_v2");

bool is_shared_through_mps(int card) {
    constexpr int mps_enabled = 133;
    int enabled = 0;
    return HETSCHED_REAL(cuDeviceGetAttribute)(&enabled, mps_enabled, card) == success &&
           enabled != 0;
}

/// The driver's name for an instance is like "NVIDIA A100-SXM4-40GB MIG 1g.5gb".
bool is_named_as_mig(int card) {
    std::array<char, 256> name{};
    return HETSCHED_REAL(cuDeviceGetName)(name.data(), int{name.size() - 1}, card) == success &&
           std::string_view(name.data()).find(" MIG ") != std::string_view::npos;
}

/// NVML's number for a process that has just made its first context, or zero. The process must be
/// the only new one, and its figure must explain the fall in free memory.
unsigned only_new_process(const NvmlCard::Processes &before, const NvmlCard::Processes &after,
                          std::int64_t fall) {
    unsigned found = 0;
    for (const auto &[pid, bytes] : after) {
        if (!before.contains(pid)) {
            if (found != 0 || std::abs(static_cast<std::int64_t>(bytes) - fall) >= fall / 8) {
                return 0;
            }
            found = pid;
        }
    }
    return found;
}

/// A bound on a first context, when several processes have made theirs at once. Zero if none.
std::uint64_t largest_new_process(const CardMemory::Sample &before,
                                  const CardMemory::Sample &after) {
    std::uint64_t largest = 0;
    if (before.processes && after.processes) {
        for (const auto &[pid, bytes] : *after.processes) {
            largest = before.processes->contains(pid) ? largest : std::max(largest, bytes);
        }
    }
    return largest;
}

/// After a failed restore the process stays checkpointed, and its calls to NVML would block.
bool is_lost() {
    return Real::failure() != success;
}

} // namespace

CardMemory *CardMemory::of(int ordinal) {
    auto &cards = detail::per_process<CardTable>().cards;
    if (static_cast<unsigned>(ordinal) >= cards.size()) {
        return nullptr;
    }
    CardMemory *card = cards[ordinal];
    if (card != nullptr) {
        return card;
    }
    std::size_t total = 0;
    const Result result = HETSCHED_REAL(cuDeviceTotalMem_v2)(&total, ordinal);
    if (result != success && result != not_found) {
        return nullptr;
    }
    auto fresh = std::make_unique<CardMemory>(ordinal, total);
    return cards[ordinal].compare_exchange_strong(card, fresh.get()) ? fresh.release() : card;
}

void CardMemory::for_each(const std::function<void(CardMemory &)> &visit) {
    for (CardMemory *card : detail::per_process<CardTable>().cards) {
        if (card != nullptr) {
            visit(*card);
        }
    }
}

CardMemory::CardMemory(int card, std::uint64_t total_bytes)
    : ordinal(card),
      total(total_bytes), device_{HETSCHED_KIND_CUDA,
                                  detail::identify_cuda_card(real_driver(), card, card), card == 0},
      room_(total_bytes) {
    real::find_all();
    real_memory_info.exists();
}

Footprint &CardMemory::footprint() {
    if (footprint_ == nullptr) {
        footprint_ = &footprint_for(device_, *this);
    }
    return *footprint_;
}

void CardMemory::commit(Allocation &allocation, std::uint64_t bytes) {
    counted_ += static_cast<std::int64_t>(bytes);
    allocation.commit(bytes);
}

void CardMemory::release(std::uint64_t bytes) {
    if (bytes != 0) {
        counted_ -= static_cast<std::int64_t>(bytes);
        intercept::release(footprint(), bytes);
    }
}

void CardMemory::adjust(std::int64_t bytes) {
    if (bytes != 0) {
        counted_ += bytes;
        intercept::adjust(footprint(), bytes);
    }
}

bool CardMemory::nearly_full_after(std::uint64_t bytes) const {
    return counted_ + bytes + std::min(gibibyte, total / 4) > room_;
}

std::optional<DeviceMemory> CardMemory::query() {
    const OwnCall call;
    if (!call || is_lost()) {
        return std::nullopt;
    }
    const NvmlCard *nvml = nvml_;
    if (const auto memory = nvml != nullptr ? nvml->memory() : std::nullopt) {
        // NVML's total includes what the driver keeps for itself.
        const std::uint64_t usable = total != 0 ? total : memory->total;
        return DeviceMemory{.free = std::min(memory->free, usable), .total = usable};
    }
    const std::lock_guard lock(contexts_mutex_);
    const RelaxedCaptureMode relaxed;
    for (const auto &[key, context] : contexts_) {
        if (context.handle != nullptr) {
            const PushedContext current(context.handle);
            if (std::size_t free = 0, all = 0; real_memory_info(&free, &all) == success) {
                return DeviceMemory{.free = free, .total = all};
            }
        }
    }
    return std::nullopt;
}

/// While NVML cannot be asked or believed, the last excess stands.
std::optional<std::uint64_t> CardMemory::measure() {
    const NvmlCard *nvml = nvml_;
    const bool unsure = nvml_pid_ == 0 || nvml_pid_ == finder_.pid();
    const bool searching = unsure && context_came_first_ && has_context_ && !uses_mps_;
    if (nvml == nullptr || (nvml_pid_ == 0 && !searching) || is_lost()) {
        return std::nullopt;
    }
    const auto counted = static_cast<std::uint64_t>(std::max<std::int64_t>(counted_, 0));
    const OwnCall call;
    const auto processes = call ? nvml->processes() : std::nullopt;
    if (!processes || Holding::any_unmeasurable() || detail::opencl_is_counted_apart()) {
        return counted + excess_;
    }
    if (searching) {
        if (std::cmp_equal(counted_.load(), counted)) {
            finder_.observe(*processes, counted);
        }
        nvml_pid_ = finder_.pid();
        if (nvml_pid_ == 0) {
            excess_ = std::min(finder_.least_excess(), largest_context());
            return counted + excess_;
        }
    }
    if (!processes->contains(nvml_pid_)) {
        excess_ = 0;
        return std::nullopt;
    }
    const std::uint64_t bytes = processes->at(nvml_pid_);
    excess_ = bytes - std::min(bytes, counted);
    return bytes;
}

void CardMemory::recount() {
    if (const OwnCall call; call) {
        Reserve::update_all(*this);
    }
}

bool CardMemory::open_nvml() {
    const OwnCall call;
    if (!call) {
        return false;
    }
    const NvmlCard *nvml = nvml_ = NvmlCard::open(device_).release();
    if (nvml != nullptr && nvml->is_mig()) {
        add_obstacle(HETSCHED_OBSTACLE_MIG);
    }
    return true;
}

/// Under a limit, a context's size must be known before the program allocates or asks what is free.
/// Under MPS, only the fall in free memory shows it. Otherwise NVML starts later, and its figure
/// for the process then covers the context.
void CardMemory::prepare() {
    if (prepared_.exchange(true)) {
        return;
    }
    constexpr std::uint64_t no_limit = UINT64_MAX;
    const bool now = NvmlCard::opens_quickly() || reported_total(footprint(), no_limit) != no_limit;
    const DriverCall call;
    uses_mps_ = is_shared_through_mps(ordinal);
    if (uses_mps_) {
        add_obstacle(HETSCHED_OBSTACLE_SHARED); // the server has a part in its contexts
    } else if (NvmlCard::pids_are_ours()) {
        nvml_pid_ = getpid();
    }
    if (is_named_as_mig(ordinal)) {
        add_obstacle(HETSCHED_OBSTACLE_MIG);
    }
    if (now || uses_mps_) {
        nvml_start_.run_here();
    }
}

void CardMemory::announce() {
    if (!announced_.exchange(true)) {
        context_created(device_);
    }
}

std::uint64_t CardMemory::context_guess() const {
    return std::clamp(total / 32, mebibyte, 256 * mebibyte);
}

std::uint64_t CardMemory::largest_context() const {
    return std::min(2 * gibibyte, total / 4);
}

CardMemory::Sample CardMemory::sample() {
    const NvmlCard *nvml = nvml_;
    return {query(), nvml != nullptr && !uses_mps_ ? nvml->processes() : std::nullopt, counted_};
}

/// NVML's figure for the process if there is one, and otherwise the fall in free memory. Others may
/// have allocated or freed meanwhile, so a fall that no context would cause gives way to a guess.
std::uint64_t CardMemory::context_bytes(const Sample &before, const Sample &after) {
    const std::int64_t allocated = after.counted - before.counted;
    const std::int64_t fall =
        before.memory && after.memory
            ? static_cast<std::int64_t>(before.memory->free - after.memory->free) - allocated
            : 0;
    if (before.processes && after.processes) {
        if (nvml_pid_ == 0 && !has_context_) {
            nvml_pid_ = only_new_process(*before.processes, *after.processes, fall);
        }
        if (after.processes->contains(nvml_pid_)) {
            const std::uint64_t earlier =
                before.processes->contains(nvml_pid_) ? before.processes->at(nvml_pid_) : 0;
            const auto rise = static_cast<std::int64_t>(after.processes->at(nvml_pid_) - earlier);
            return std::max<std::int64_t>(rise - allocated, 0);
        }
    }
    const auto most = static_cast<std::int64_t>(largest_context());
    const std::uint64_t estimate = fall >= 0 && fall <= most ? fall : 2 * context_guess();
    const std::uint64_t largest = has_context_ ? 0 : largest_new_process(before, after);
    return largest != 0 ? std::min(estimate, largest) : estimate;
}

std::uint64_t CardMemory::add_context(ContextHandle handle, bool primary, const Sample &before) {
    OpaqueContext *const key = primary ? nullptr : handle;
    const Sample after = sample();
    if (!has_context_) {
        context_came_first_ = !before.memory;
    }
    if (after.memory) {
        room_ = after.memory->free + after.counted;
    }
    return insert_context(key, {handle, context_bytes(before, after)});
}

/// Two threads may both see a primary context made, and it is counted once.
std::uint64_t CardMemory::insert_context(ContextHandle key, const KnownContext &context) {
    const std::lock_guard lock(contexts_mutex_);
    KnownContext &known = contexts_[key];
    const std::uint64_t more = context.bytes - std::min(context.bytes, known.bytes);
    known = {context.handle != nullptr ? context.handle : known.handle, known.bytes + more};
    update_flags();
    return more;
}

void CardMemory::adopt_context(ContextHandle handle) {
    prepare();
    context_came_first_ = true;
    insert_context(nullptr, {handle, 0});
    announce();
}

std::set<ContextHandle> CardMemory::created_contexts() {
    const std::lock_guard lock(contexts_mutex_);
    std::set<ContextHandle> created;
    for (const auto &[key, context] : contexts_) {
        if (key != nullptr) {
            created.insert(key);
        }
    }
    return created;
}

std::optional<ContextHandle> CardMemory::key_of(ContextHandle handle) {
    const std::lock_guard lock(contexts_mutex_);
    const auto found = std::ranges::find_if(
        contexts_, [&](const auto &known) { return known.second.handle == handle; });
    return found != contexts_.end() ? std::optional(found->first) : std::nullopt;
}

std::optional<CardMemory::KnownContext> CardMemory::take_context(ContextHandle key) {
    const std::lock_guard lock(contexts_mutex_);
    const auto node = contexts_.extract(key);
    update_flags();
    return node ? std::optional(node.mapped()) : std::nullopt;
}

void CardMemory::put_context_back(ContextHandle key, const KnownContext &context) {
    release(context.bytes - insert_context(key, context));
}

void CardMemory::update_flags() {
    has_context_ = !contexts_.empty();
    has_primary_ = contexts_.contains(nullptr);
}

Place Place::current() {
    Place place;
    int ordinal = 0;
    const Result result = HETSCHED_REAL(cuCtxGetDevice)(&ordinal);
    if (result == success || result == not_found) {
        place.card = CardMemory::of(ordinal);
        HETSCHED_REAL(cuCtxGetCurrent)(&place.context);
    }
    return place;
}

} // namespace hetsched::intercept::cuda
