// SPDX-License-Identifier: MIT
#include "runtime/state/stream.hpp"

#include <hetsched/error.hpp>

#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace hetsched::detail {
namespace {

constexpr std::size_t buffer_size = 64 << 10;
/// A block this long is still in the cache for the write that follows its checksum.
constexpr std::size_t block_size = 256 << 10;

std::size_t checked(ssize_t result) {
    if (result < 0) {
        throw Error(Errc::state, std::strerror(errno));
    }
    return result;
}

} // namespace

struct Checksum::State {
    XXH3_state_t xxh;
};

Checksum::Checksum() : state_(std::make_unique<State>()) {
    XXH3_64bits_reset(&state_->xxh);
}

Checksum::~Checksum() = default;

void Checksum::add(const char *bytes, std::size_t count) {
    XXH3_64bits_update(&state_->xxh, bytes, count);
}

std::uint64_t Checksum::value() const {
    return XXH3_64bits_digest(&state_->xxh);
}

FileWriter::FileWriter(int fd) : fd_(fd) {
    buffer_.reserve(buffer_size);
}

void FileWriter::write_out(const char *from, std::size_t count) {
    while (count != 0) {
        const auto taken =
            checked(TEMP_FAILURE_RETRY(::write(fd_, from, std::min(count, block_size))));
        checksum_.add(from, taken);
        written_ += taken;
        from += taken;
        count -= taken;
    }
}

void FileWriter::flush() {
    write_out(buffer_.data(), buffer_.size());
    buffer_.clear();
}

std::streamsize FileWriter::xsputn(const char *from, std::streamsize count) {
    const auto size = static_cast<std::size_t>(count);
    if (buffer_.size() + size > buffer_size) {
        flush();
    }
    if (size > buffer_size) {
        write_out(from, size);
    } else {
        buffer_.insert(buffer_.end(), from, from + size);
    }
    return count;
}

FileReader::FileReader(int fd, std::uint64_t begin, std::uint64_t end)
    : fd_(fd), next_(begin), end_(end), buffer_(std::min<std::uint64_t>(buffer_size, end - begin)) {
}

std::size_t FileReader::read_in(char *to, std::size_t count) {
    const auto got = checked(TEMP_FAILURE_RETRY(
        pread(fd_, to, std::min<std::uint64_t>(count, end_ - next_), static_cast<off_t>(next_))));
    next_ += got;
    return got;
}

FileReader::int_type FileReader::underflow() {
    const std::size_t got = read_in(buffer_.data(), buffer_.size());
    setg(buffer_.data(), buffer_.data(), buffer_.data() + got);
    return got != 0 ? traits_type::to_int_type(buffer_.front()) : traits_type::eof();
}

std::streamsize FileReader::xsgetn(char *to, std::streamsize count) {
    if (static_cast<std::size_t>(count) <= buffer_size) {
        return std::streambuf::xsgetn(to, count);
    }
    std::streamsize done = std::streambuf::xsgetn(to, egptr() - gptr());
    for (std::size_t got = 1; done < count && got != 0; done += static_cast<std::streamsize>(got)) {
        got = read_in(to + done, count - done);
    }
    return done;
}

std::uint64_t FileReader::checksum() {
    Checksum sum;
    while (sgetc() != traits_type::eof()) {
        sum.add(gptr(), egptr() - gptr());
        setg(eback(), egptr(), egptr());
    }
    return sum.value();
}

} // namespace hetsched::detail
