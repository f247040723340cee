// SPDX-License-Identifier: MIT
// What the buffers of OpenCL and CUDA devices have in common.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

namespace hetsched {

template <typename Device, typename Memory> class BasicDevice;

/// A move-only handle to device memory, with the queue or stream that copies to and from it.
/// The library frees the memory through these members, so their order is part of the ABI.
template <typename Queue, typename DeviceHandle> class BasicMemory {
  public:
    using Handle = DeviceHandle;

    BasicMemory(BasicMemory &&other) noexcept { swap(other); }
    BasicMemory &operator=(BasicMemory &&other) noexcept {
        swap(other);
        return *this;
    }

    [[nodiscard]] std::size_t bytes() const { return bytes_; }
    [[nodiscard]] Handle handle() const { return handle_; }

  protected:
    template <typename, typename> friend class BasicDevice;
    BasicMemory() = default;
    ~BasicMemory() = default;

    Queue queue_{};
    Handle handle_{};
    std::size_t bytes_ = 0;

  private:
    void swap(BasicMemory &other) noexcept {
        std::swap(queue_, other.queue_);
        std::swap(handle_, other.handle_);
        std::swap(bytes_, other.bytes_);
    }
};

/// An array in device memory. `first` counts elements.
template <typename Memory, typename T> class BasicBuffer : public Memory {
    static_assert(std::is_trivially_copyable_v<T>, "a device holds plain data only");

  public:
    explicit BasicBuffer(Memory memory) : Memory(std::move(memory)) {}

    [[nodiscard]] std::size_t size() const { return Memory::bytes() / sizeof(T); }

    void read(std::span<T> to, std::size_t first = 0) const {
        Memory::read_bytes(std::as_writable_bytes(to), offset(first));
    }
    void write(std::span<const T> from, std::size_t first = 0) {
        Memory::write_bytes(std::as_bytes(from), offset(first));
    }

    [[nodiscard]] T get(std::size_t index) const {
        T value{};
        read({&value, 1}, index);
        return value;
    }
    void set(std::size_t index, const T &value) { write({&value, 1}, index); }

  private:
    [[nodiscard]] std::size_t offset(std::size_t first) const {
        return first <= size() ? first * sizeof(T) : SIZE_MAX;
    }
};

} // namespace hetsched
