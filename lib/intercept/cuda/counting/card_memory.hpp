// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/cuda/counting/abi.hpp"
#include "intercept/cuda/counting/late_start.hpp"
#include "intercept/cuda/counting/nvml_card.hpp"
#include "intercept/cuda/counting/own_process.hpp"

#include <functional>
#include <mutex>
#include <set>

namespace hetsched::intercept::cuda {

/// The process's memory on one card, and its contexts there. Thread-safe, and never destroyed.
class CardMemory final : public MemorySource {
  public:
    /// Null if the driver rejects the ordinal. Call it inside a DriverCall.
    static CardMemory *of(int ordinal);

    /// Those that of() has given.
    static void for_each(const std::function<void(CardMemory &)> &visit);

    CardMemory(int card, std::uint64_t total_bytes);

    [[nodiscard]] const Device &device() const { return device_; }
    Footprint &footprint();

    /// Every change of the count is made through these three.
    void commit(Allocation &allocation, std::uint64_t bytes);
    void release(std::uint64_t bytes);
    void adjust(std::int64_t bytes);

    /// Whether an allocation might take the room that the probe needs. It is cheap.
    [[nodiscard]] bool nearly_full_after(std::uint64_t bytes) const;

    std::optional<DeviceMemory> query() override;
    std::optional<std::uint64_t> measure() override;
    [[nodiscard]] bool measures_exactly() const override { return nvml_pid_ != 0; }
    [[nodiscard]] bool starting() const override { return !nvml_start_.done(); }
    void start(bool wait) override { wait ? nvml_start_.finish() : nvml_start_.begin(); }
    void recount() override;

    /// Comes before each new context, outside any DriverCall. Only the first call does anything.
    void prepare();

    /// After prepare(): whether a new context can be measured while others make theirs.
    [[nodiscard]] bool is_measured_alone() const { return nvml_pid_ != 0; }

    /// Tells the parker of the card, once. Call it outside any DriverCall.
    void announce();

    /// The room to ask for before a context is made. Too little is safe: the request is repeated.
    [[nodiscard]] std::uint64_t context_guess() const;

    /// How things stand just before or after a context is made.
    struct Sample {
        std::optional<DeviceMemory> memory;
        std::optional<NvmlCard::Processes> processes;
        std::int64_t counted;
    };
    Sample sample();

    /// Notes a new context, and returns the bytes to count for it. `handle` may be null for a
    /// primary one.
    std::uint64_t add_context(ContextHandle handle, bool primary, const Sample &before);

    /// For a context made in a call that the shim did not see. It is taken for the primary one.
    void adopt_context(ContextHandle handle);

    [[nodiscard]] bool has_context() const { return has_context_; }
    [[nodiscard]] bool has_primary() const { return has_primary_; }

    /// Those from cuCtxCreate.
    std::set<ContextHandle> created_contexts();

    /// What take_context() knows this context by, if it is on the card.
    std::optional<ContextHandle> key_of(ContextHandle handle);

    struct KnownContext {
        ContextHandle handle = nullptr;
        std::uint64_t bytes = 0;
    };

    /// Stops using a context, or with null the primary one, before the driver may destroy it. Its
    /// bytes stay counted, and are the caller's to release unless it puts the context back.
    std::optional<KnownContext> take_context(ContextHandle key);
    void put_context_back(ContextHandle key, const KnownContext &context);

    const int ordinal;
    const std::uint64_t total; ///< the driver's own figure; zero if it gives none

    /// What is counted for managed memory, which need not be on the card.
    std::atomic<std::uint64_t> managed_bytes = 0;

  private:
    bool open_nvml();
    [[nodiscard]] std::uint64_t largest_context() const;
    std::uint64_t context_bytes(const Sample &before, const Sample &after);
    std::uint64_t insert_context(ContextHandle key, const KnownContext &context);
    void update_flags();

    const Device device_;
    std::atomic<Footprint *> footprint_ = nullptr;
    std::atomic<std::int64_t> counted_ = 0;
    std::atomic<std::uint64_t> room_; ///< what counted_ could grow to, when last seen

    std::atomic<bool> prepared_ = false;
    std::atomic<bool> announced_ = false;
    LateStart nvml_start_{NvmlCard::load, [this] { return open_nvml(); }};
    std::atomic<const NvmlCard *> nvml_ = nullptr;
    std::atomic<bool> uses_mps_ = false;
    std::atomic<unsigned> nvml_pid_ = 0;    ///< NVML's number for this process; zero if unknown
    std::atomic<std::uint64_t> excess_ = 0; ///< of NVML's figure over counted_, when last seen
    std::atomic<bool> context_came_first_ = false; ///< before NVML could see it made
    OwnProcessFinder finder_;                      ///< the memory thread's

    std::mutex contexts_mutex_;                      ///< held while the shim uses one of them
    std::map<ContextHandle, KnownContext> contexts_; ///< the primary one is under null
    std::atomic<bool> has_context_ = false;
    std::atomic<bool> has_primary_ = false;
};

/// A context and its card.
struct Place {
    CardMemory *card = nullptr; ///< null if the driver gives none; it will refuse the call too
    ContextHandle context = nullptr;

    /// The thread's. Call it inside a DriverCall.
    static Place current();
};

} // namespace hetsched::intercept::cuda
