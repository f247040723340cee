// SPDX-License-Identifier: MIT
// Memory straight from the kernel, which can have guard pages.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace hetsched::portable::detail {

/// An anonymous mapping: zeroed, and backed by memory only where it is touched. Throws
/// std::bad_alloc.
class Pages {
  public:
    Pages() = default;
    explicit Pages(std::size_t bytes);

    /// A mapping of `bytes` that ends at a guard page, and begins less than a page after another.
    static Pages guarded(std::size_t bytes);

    static std::size_t page_size();

    [[nodiscard]] std::span<std::byte> bytes() const { return usable_; }

    /// Makes the page at this offset a guard page.
    void guard(std::size_t offset);

    /// For guarded() pages: makes any write a fault.
    void make_read_only();

  private:
    struct Unmap {
        std::size_t size;
        void operator()(std::byte *start) const;
    };

    std::unique_ptr<std::byte, Unmap> mapping_{nullptr, Unmap{0}};
    std::span<std::byte> usable_;
};

} // namespace hetsched::portable::detail
