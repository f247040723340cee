// SPDX-License-Identifier: MIT
// Buffered reading and writing of a file, in which large blocks bypass the buffer. Failures are
// thrown as Errc::state, with only strerror()'s text.
#pragma once

#include <cstdint>
#include <memory>
#include <streambuf>
#include <vector>

namespace hetsched::detail {

/// XXH3, 64 bits, with no seed.
class Checksum {
  public:
    Checksum();
    Checksum(const Checksum &) = delete;
    Checksum &operator=(const Checksum &) = delete;
    ~Checksum();

    void add(const char *bytes, std::size_t count);
    [[nodiscard]] std::uint64_t value() const;

  private:
    struct State;
    std::unique_ptr<State> state_;
};

class FileWriter final : public std::streambuf {
  public:
    explicit FileWriter(int fd);

    void flush();

    /// These two cover what has been flushed.
    [[nodiscard]] std::uint64_t written() const { return written_; }
    [[nodiscard]] std::uint64_t checksum() const { return checksum_.value(); }

  private:
    std::streamsize xsputn(const char *from, std::streamsize count) override;
    void write_out(const char *from, std::size_t count);

    int fd_;
    std::vector<char> buffer_;
    std::uint64_t written_ = 0;
    Checksum checksum_;
};

/// Reads the bytes from `begin` up to `end`, or up to the end of the file if that comes first.
class FileReader final : public std::streambuf {
  public:
    FileReader(int fd, std::uint64_t begin, std::uint64_t end);

    /// Of all that is left, which it consumes.
    std::uint64_t checksum();

  private:
    int_type underflow() override;
    std::streamsize xsgetn(char *to, std::streamsize count) override;
    std::size_t read_in(char *to, std::size_t count);

    int fd_;
    std::uint64_t next_;
    std::uint64_t end_;
    std::vector<char> buffer_;
};

} // namespace hetsched::detail
