// SPDX-License-Identifier: MIT
// Owners of a file descriptor and of a mapping.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <utility>

namespace hetsched {

/// Owns a file descriptor, and closes it. It is empty if the number is negative.
class Fd {
  public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd &&other) noexcept : fd_(other.release()) {}
    Fd &operator=(Fd other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd() {
        if (fd_ >= 0) {
            close(fd_);
        }
    }

    [[nodiscard]] int get() const { return fd_; }
    int release() { return std::exchange(fd_, -1); }
    explicit operator bool() const { return fd_ >= 0; }

  private:
    int fd_ = -1;
};

inline std::size_t page_size() {
    return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

/// Owns a mapping of whole pages, which a forked child does not inherit. It is empty, with errno
/// set, if mmap() failed.
class Mapping {
  public:
    Mapping() = default;
    Mapping(std::size_t pages, int protection, int flags, int fd) : size_(pages * page_size()) {
        void *address = mmap(nullptr, size_, protection, flags, fd, 0);
        if (address != MAP_FAILED) {
            address_ = address;
            madvise(address_, size_, MADV_DONTFORK);
        }
    }
    Mapping(Mapping &&other) noexcept : address_(other.release()), size_(other.size_) {}
    Mapping &operator=(Mapping other) noexcept {
        std::swap(address_, other.address_);
        std::swap(size_, other.size_);
        return *this;
    }
    ~Mapping() {
        if (address_ != nullptr) {
            munmap(address_, size_);
        }
    }

    /// The object at `offset`, or null if there is no mapping.
    template <typename T> [[nodiscard]] T *at(std::size_t offset = 0) const {
        return address_ != nullptr ? reinterpret_cast<T *>(static_cast<char *>(address_) + offset)
                                   : nullptr;
    }
    void *release() { return std::exchange(address_, nullptr); }
    explicit operator bool() const { return address_ != nullptr; }

  private:
    void *address_ = nullptr;
    std::size_t size_ = 0;
};

} // namespace hetsched
