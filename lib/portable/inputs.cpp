// SPDX-License-Identifier: MIT
#include "portable/inputs.hpp"

#include "portable/cpu/pages.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <sys/mman.h>

#include <cstring>

namespace hetsched::portable::detail {
namespace {

/// Checks of large inputs take at most one part in this many of a run's time.
constexpr int time_per_check = 200;

std::string_view as_text(Bytes bytes) {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

/// For a guarded copy of an input, which ends with its last page.
void overwrite_read_only(Bytes copy, Bytes from) {
    const std::size_t before = reinterpret_cast<std::uintptr_t>(copy.data()) % Pages::page_size();
    if (mprotect(copy.data() - before, before + copy.size(), PROT_READ | PROT_WRITE) != 0) {
        throw std::bad_alloc();
    }
    std::ranges::copy(from, copy.begin());
    mprotect(copy.data() - before, before + copy.size(), PROT_READ);
}

} // namespace

void Inputs::start_job() {
    starting_.clear();
    if (!sequence_.calls_program()) {
        return;
    }
    for (std::size_t i = 0; i < sequence_.buffers().size(); ++i) {
        if (const Buffer &buffer = sequence_.buffers()[i]; !buffer.written && buffer.is_small()) {
            starting_[i] = as_text(buffer.original);
        }
    }
}

void Inputs::start_run() {
    hashes_.reset();
    is_checked_ = true;
    next_check_ = {};
}

Inputs::Changes Inputs::changes() const {
    Changes found;
    for (const auto &[i, starting] : starting_) {
        if (const auto now = as_text(sequence_.buffers()[i].original); now != starting) {
            found[i] = now;
        }
    }
    return found;
}

void Inputs::restore(const Changes &changes) {
    for (const auto &[i, contents] : changes) {
        if (!starting_.contains(i) || starting_[i].size() != contents.size()) {
            throw Error(Errc::state_file, "the state file was saved for other inputs; remove it");
        }
    }
    for (const auto &[i, starting] : starting_) {
        const std::string &wanted = changes.contains(i) ? changes.at(i) : starting;
        // An input that no test changes may be in read-only memory.
        if (const Bytes input = sequence_.buffers()[i].original; as_text(input) != wanted) {
            std::memcpy(input.data(), wanted.data(), input.size());
        }
    }
    update_guarded_copies();
}

void Inputs::update_guarded_copies() {
    for (const auto &[i, starting] : starting_) {
        const Buffer &buffer = sequence_.buffers()[i];
        if (buffer.memory.data() != buffer.original.data() &&
            as_text(buffer.memory) != as_text(buffer.original)) {
            overwrite_read_only(buffer.memory, buffer.original);
        }
    }
}

std::vector<std::uint64_t> Inputs::hash_large() const {
    std::vector<std::uint64_t> hashes;
    for (const Buffer &buffer : sequence_.buffers()) {
        hashes.push_back(buffer.written || buffer.is_small()
                             ? 0
                             : XXH3_64bits(buffer.original.data(), buffer.original.size()));
    }
    return hashes;
}

void Inputs::before_test() {
    if (!hashes_) {
        hashes_ = hash_large();
    }
    is_checked_ = false;
}

void Inputs::after_test() {
    update_guarded_copies();
    if (const auto start = Clock::now(); start >= next_check_) {
        check_large();
        next_check_ = start + (Clock::now() - start) * time_per_check;
    }
}

void Inputs::check_large() const {
    if (is_checked_ || !hashes_) {
        return;
    }
    const std::size_t i = std::ranges::mismatch(*hashes_, hash_large()).in1 - hashes_->begin();
    if (i < hashes_->size()) {
        throw Error(Errc::usage, "a test of leave_if() or a hook of every() changed an input of " +
                                     std::to_string(sequence_.buffers()[i].original.size()) +
                                     " bytes, which is over 64 KiB; make it an output, by passing "
                                     "it to a kernel's parameter that is not const");
    }
    is_checked_ = true;
}

} // namespace hetsched::portable::detail
