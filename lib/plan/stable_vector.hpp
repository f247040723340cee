// SPDX-License-Identifier: MIT
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>
#include <new>
#include <utility>
#include <vector>

namespace hetsched::plan {

/// A growing array that never moves its elements, so that an append never copies the earlier ones.
template <typename T> class StableVector {
  public:
    StableVector() = default;
    StableVector(const StableVector &) = delete;
    StableVector &operator=(const StableVector &) = delete;
    ~StableVector() {
        for (std::size_t i = 0; i < size_; ++i) {
            std::destroy_at(&(*this)[i]);
        }
    }

    [[nodiscard]] std::size_t size() const { return size_; }
    T &operator[](std::size_t i) { return chunks_[i / chunk_size][i % chunk_size]; }
    const T &operator[](std::size_t i) const { return chunks_[i / chunk_size][i % chunk_size]; }

    /// After this, `count` appends allocate nothing.
    void make_room(std::size_t count) {
        while (size_ + count > chunks_.size() * chunk_size) {
            grow();
        }
    }

    template <typename... Args> T &append(Args &&...args) {
        make_room(1);
        T *element = new (&(*this)[size_]) T{std::forward<Args>(args)...};
        ++size_;
        return *element;
    }

  private:
    static constexpr std::size_t chunk_size = 2048;
    static constexpr std::size_t chunk_bytes = chunk_size * sizeof(T);
    static constexpr std::size_t huge_page = 2 << 20;
    static_assert(chunk_bytes <= huge_page);

    struct Free {
        std::align_val_t alignment;
        void operator()(T *slab) const { ::operator delete(slab, alignment); }
    };
    using Slab = std::unique_ptr<T, Free>;

    /// Faults on small pages would be most of an append's cost, so a large array takes huge ones.
    void grow() {
        const bool large = chunks_.size() * chunk_bytes >= huge_page / 2;
        const std::size_t bytes = large ? huge_page : chunk_bytes;
        const std::align_val_t alignment{large ? huge_page : alignof(T)};
        Slab slab(static_cast<T *>(::operator new(bytes, alignment)), {alignment});
        T *const first = slabs_.emplace_back(std::move(slab)).get();
        if (large) {
            madvise(first, bytes, MADV_HUGEPAGE); // only advice
        }
        for (std::size_t i = 0; i < bytes / chunk_bytes; ++i) {
            chunks_.push_back(first + i * chunk_size);
        }
    }

    std::vector<Slab> slabs_;
    std::vector<T *> chunks_;
    std::size_t size_ = 0;
};

} // namespace hetsched::plan
