// SPDX-License-Identifier: MIT
// The owner of record N keeps a lock on byte N of the file. The kernel drops it when the owner
// dies, and a child does not inherit it.
#include "cuda/double/card/shared_memory.hpp"

#include "cuda/double/card/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace cuda_double::card {
namespace {

constexpr std::size_t most_records = 4096;

struct flock record_lock(std::ptrdiff_t index) {
    struct flock lock {};
    lock.l_type = F_WRLCK;
    lock.l_start = index;
    lock.l_len = 1;
    return lock;
}

} // namespace

struct SharedMemory::Contents {
    MemoryParameters parameters;
    std::array<std::atomic<std::uint64_t>, most_cards> ballast;
    std::atomic<std::uint64_t> sequence;
    std::atomic<std::size_t> joined;
    std::array<ProcessRecord, most_records> records;
};

void SharedMemory::create(const std::string &path, const MemoryParameters &parameters) {
    if (truncate(path.c_str(), sizeof(Contents)) != 0) {
        throw std::system_error(errno, std::generic_category(), path);
    }
    SharedMemory(path).contents_->parameters = parameters;
}

SharedMemory::SharedMemory(const std::string &path) {
    contents_ = map_file<Contents>(path, "card's memory", file_);
}

SharedMemory::~SharedMemory() {
    munmap(contents_, sizeof(Contents));
    close(file_);
}

const MemoryParameters &SharedMemory::parameters() const {
    return contents_->parameters;
}

ProcessRecord &SharedMemory::join() const {
    const std::size_t index = contents_->joined++;
    if (index >= most_records) {
        throw std::system_error(ENOSPC, std::generic_category(), "too many processes so far");
    }
    if (struct flock mine = record_lock(static_cast<std::ptrdiff_t>(index));
        fcntl(file_, F_SETLK, &mine) != 0) {
        throw std::system_error(errno, std::generic_category(), "cannot lock a process's record");
    }
    ProcessRecord &record = contents_->records[index];
    record.uid = geteuid();
    record.pause_at = record.paused_at = Step::none;
    record.pid = getpid();
    record.alive = true;
    return record;
}

std::span<ProcessRecord> SharedMemory::records() const {
    return {contents_->records.data(), std::min(contents_->joined.load(), most_records)};
}

bool SharedMemory::is_alive(ProcessRecord &record) const {
    // Unlike F_GETLK, this sees our own lock too.
    if (struct flock owner = record_lock(&record - contents_->records.data());
        record.alive && fcntl(file_, F_OFD_GETLK, &owner) == 0 && owner.l_type == F_UNLCK) {
        record.alive = false;
    }
    return record.alive;
}

ProcessRecord *SharedMemory::find(pid_t pid) const {
    for (ProcessRecord &record : records()) {
        if (record.pid == pid && is_alive(record)) {
            return &record;
        }
    }
    return nullptr;
}

std::uint64_t SharedMemory::used(int card) const {
    std::uint64_t sum = ballast(card);
    for (const ProcessRecord &record : records()) {
        sum += record.alive ? record.bytes.at(card).load() : 0;
    }
    return sum;
}

// Of two that take the last room at once, each sees the other's bytes, and both try again.
bool SharedMemory::take(ProcessRecord &record, int card, std::uint64_t bytes) const {
    const std::uint64_t total = parameters().total;
    while (bytes != 0) {
        if (bytes > total - std::min(total, used(card)) && bytes > free_bytes(card)) {
            return false;
        }
        record.bytes.at(card) += bytes;
        if (used(card) <= total) {
            break;
        }
        record.bytes.at(card) -= bytes;
    }
    return true;
}

std::uint64_t SharedMemory::free_bytes(int card) const {
    for (ProcessRecord &record : records()) {
        static_cast<void>(record.bytes.at(card) != 0 && is_alive(record));
    }
    return parameters().total - std::min(parameters().total, used(card));
}

std::atomic<std::uint64_t> &SharedMemory::ballast(int card) const {
    return contents_->ballast.at(card);
}

std::uint64_t SharedMemory::next_sequence() const {
    return ++contents_->sequence;
}

} // namespace cuda_double::card
