// SPDX-License-Identifier: MIT
#include "portable/split.hpp"

#include <cstring>
#include <numeric>

namespace hetsched::portable::detail {
namespace {

using ConstBytes = std::span<const std::byte>;

/// A device's copy is read in chunks of this size, and compared in blocks.
constexpr std::size_t merge_chunk_bytes = std::size_t{64} << 20;
constexpr std::size_t merge_block_bytes = 4096;

Error wrong_split(const Operation &launch, std::size_t argument, const std::string &what) {
    return {Errc::usage, std::string("kernel ") + launch.kernel->name + ", `" +
                             launch.kernel->parameters[argument].declaration +
                             "`: split() is wrong, since " + what +
                             "; keep each work-group to its own part, or leave split() out"};
}

std::string element_at(const Operation &launch, std::size_t argument, std::size_t offset) {
    return "element " + std::to_string(offset / launch.kernel->parameters[argument].type.bytes);
}

Bytes memory_of(const Sequence &sequence, const Binding &binding) {
    return binding.writes && binding.buffer ? sequence.buffers()[*binding.buffer].memory : Bytes();
}

void copy_outputs(const Sequence &sequence, const Operation &launch,
                  std::vector<std::vector<std::byte>> &copies) {
    copies.resize(launch.bindings.size());
    for (std::size_t i = 0; i < copies.size(); ++i) {
        const Bytes memory = memory_of(sequence, launch.bindings[i]);
        copies[i].assign(memory.begin(), memory.end());
    }
}

void restore_outputs(const Sequence &sequence, const Operation &launch,
                     const std::vector<std::vector<std::byte>> &copies) {
    for (std::size_t i = 0; i < copies.size(); ++i) {
        std::ranges::copy(copies[i], memory_of(sequence, launch.bindings[i]).begin());
    }
}

/// Copies to `ours` what differs between `theirs` and `before`. Returns the offset of the first
/// scalar that both have changed, if there is one.
std::optional<std::size_t> merge_changes(Bytes ours, ConstBytes theirs, ConstBytes before,
                                         std::size_t scalar) {
    // Copies the range whole, unless both have changed some of it.
    const auto take = [&](std::size_t at, std::size_t size) {
        size = std::min(size, theirs.size() - at);
        if (std::memcmp(&theirs[at], &before[at], size) == 0) {
            return true;
        }
        if (std::memcmp(&ours[at], &before[at], size) != 0) {
            return false;
        }
        std::memcpy(&ours[at], &theirs[at], size);
        return true;
    };
    for (std::size_t block = 0; block < theirs.size(); block += merge_block_bytes) {
        if (take(block, merge_block_bytes)) {
            continue;
        }
        const std::size_t end = std::min(block + merge_block_bytes, theirs.size());
        for (std::size_t at = block; at < end; at += scalar) {
            if (!take(at, scalar)) {
                return at;
            }
        }
    }
    return std::nullopt;
}

/// Runs half of the slabs at a time: those whose number has a given value in one bit. Any two slabs
/// differ in some bit, so each runs at least once without the owner of any other part.
class SplitCheck {
  public:
    SplitCheck(const Sequence &sequence, const Tuning &tuning, const Operation &launch,
               const Cursor &at)
        : sequence_(sequence), launch_(launch), at_(at),
          slabs_(launch.groups[launch.dimensions - 1]), executor_(cpu_executor(sequence, tuning)) {
        copy_outputs(sequence, launch, before_);
        executor_->prepare(launch, {});
    }
    SplitCheck(const SplitCheck &) = delete;
    SplitCheck &operator=(const SplitCheck &) = delete;
    ~SplitCheck() { restore_outputs(sequence_, launch_, before_); }

    void run() {
        for (bit_ = 1; bit_ == 1 || bit_ < slabs_; bit_ *= 2) {
            for (const bool set : {false, true}) {
                set_ = set;
                check_half();
            }
        }
    }

  private:
    [[nodiscard]] bool runs(std::uint64_t slab) const {
        return slab < slabs_ && ((slab & bit_) != 0) == set_;
    }

    [[nodiscard]] Bytes output(std::size_t argument) const {
        return memory_of(sequence_, launch_.bindings[argument]);
    }

    /// Calls `visit` with the offset and bytes of each part whose slab does not run.
    template <typename Visit> void each_other_part(std::size_t argument, Visit visit) const {
        const Bytes all = output(argument);
        const std::size_t part = launch_.bindings[argument].part_bytes;
        for (std::size_t at = 0; part != 0 && at < all.size(); at += part) {
            if (!runs(at / part)) {
                visit(at, all.subspan(at, std::min(part, all.size() - at)));
            }
        }
    }

    void invert_other_parts(std::size_t argument) const {
        each_other_part(argument, [](std::size_t, Bytes part) {
            std::ranges::transform(part, part.begin(), std::bit_not());
        });
    }

    void run_half() const {
        const std::uint64_t groups = launch_.slab_groups();
        for (std::uint64_t slab = set_ ? bit_ : 0; slab < slabs_; slab += 2 * bit_) {
            executor_->run({&launch_, &at_, slab * groups, std::min(bit_, slabs_ - slab) * groups});
        }
    }

    void check_writes(std::size_t argument) const {
        each_other_part(argument, [&](std::size_t at, Bytes part) {
            const auto changed = std::mismatch(part.begin(), part.end(), &before_[argument][at]);
            if (changed.first != part.end()) {
                throw wrong_split(
                    launch_, argument,
                    "a work-group writes " +
                        element_at(launch_, argument, at + (changed.first - part.begin())) +
                        ", which is outside its part");
            }
        });
    }

    void check_half() {
        restore_outputs(sequence_, launch_, before_);
        run_half();
        for (std::size_t i = 0; i < before_.size(); ++i) {
            check_writes(i);
        }
        copy_outputs(sequence_, launch_, results_);
        for (std::size_t i = 0; i < before_.size(); ++i) {
            if (launch_.bindings[i].part_bytes != 0) {
                check_reads(i);
            }
        }
    }

    /// Other values in the other parts must change nothing. This also shows a write of the value
    /// that was there already.
    void check_reads(std::size_t argument) const {
        restore_outputs(sequence_, launch_, before_);
        invert_other_parts(argument);
        run_half();
        invert_other_parts(argument);
        check_writes(argument);
        for (std::size_t i = 0; i < results_.size(); ++i) {
            if (!std::ranges::equal(output(i), results_[i])) {
                throw wrong_split(launch_, argument, "a work-group reads outside its part");
            }
        }
    }

    const Sequence &sequence_;
    const Operation &launch_;
    const Cursor &at_;
    const std::uint64_t slabs_;
    const std::unique_ptr<Executor> executor_;
    std::vector<std::vector<std::byte>> before_;
    std::vector<std::vector<std::byte>> results_;
    std::uint64_t bit_ = 1;
    bool set_ = false;
};

} // namespace

void SharedOutputs::start(const Operation &launch) {
    launch_ = &launch;
    copy_outputs(sequence_, launch, before_);
}

void SharedOutputs::copy_to(Executor &device) const {
    for (std::size_t i = 0; i < before_.size(); ++i) {
        if (!before_[i].empty()) {
            device.write(launch_->bindings[i].buffer.value_or(0), before_[i]);
        }
    }
}

void SharedOutputs::merge_from(Executor &device) {
    for (std::size_t i = 0; i < before_.size(); ++i) {
        const Binding &binding = launch_->bindings[i];
        const Bytes host = memory_of(sequence_, binding);
        const std::size_t scalar = std::gcd(
            std::gcd(launch_->kernel->parameters[i].type.scalar_bytes, 8U), binding.part_bytes);
        chunk_.resize(std::max(chunk_.size(), std::min(host.size(), merge_chunk_bytes)));
        for (std::size_t at = 0; at < host.size(); at += merge_chunk_bytes) {
            const Bytes theirs(chunk_.data(), std::min(host.size() - at, merge_chunk_bytes));
            device.read(binding.buffer.value_or(0), theirs, at);
            if (const auto clash = merge_changes(host.subspan(at), theirs,
                                                 ConstBytes(before_[i]).subspan(at), scalar)) {
                throw wrong_split(*launch_, i,
                                  "two units wrote " + element_at(*launch_, i, at + *clash));
            }
        }
    }
}

void SharedOutputs::roll_back() const {
    restore_outputs(sequence_, *launch_, before_);
}

void check_split(const Sequence &sequence, const Tuning &tuning, const Operation &launch,
                 const Cursor &at) {
    if (std::ranges::any_of(launch.bindings, &Binding::part_bytes) &&
        (launch.kernel->baseline.loops != nullptr || has_user_threads())) {
        SplitCheck(sequence, tuning, launch, at).run();
    }
}

} // namespace hetsched::portable::detail
