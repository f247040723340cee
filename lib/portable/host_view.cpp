// SPDX-License-Identifier: MIT
#include "portable/host_view.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <set>
#include <utility>

namespace hetsched::portable::detail {

HostView::HostView(const Sequence &sequence, Read read, Write write)
    : buffers_(sequence.buffers()), read_(std::move(read)), write_(std::move(write)),
      stale_(buffers_.size()) {}

void HostView::fetch(std::size_t buffer) {
    if (const auto trap = traps_.find(buffer); trap != traps_.end()) {
        trap->second.disarm();
    }
    if (stale_[buffer]) {
        const std::lock_guard lock(copying_);
        read_(buffer, buffers_[buffer].memory, 0);
        stale_[buffer] = false;
    }
}

void HostView::note_shown(std::size_t buffer, Bytes contents, std::size_t offset) {
    shown_.push_back({buffer, buffers_[buffer].memory.subspan(offset, contents.size()),
                      XXH3_64bits(contents.data(), contents.size())});
}

void HostView::write_changes() {
    std::set<std::size_t> changed;
    for (const auto &[buffer, part, hash] : shown_) {
        if (XXH3_64bits(part.data(), part.size()) != hash) {
            changed.insert(buffer);
        }
    }
    for (const std::size_t buffer : changed) {
        if (stale_[buffer]) { // the test changed only its ends
            PageTrap &trap = traps_.at(buffer);
            trap.disarm();
            read_(buffer, trap.pages(), trap.pages().data() - buffers_[buffer].memory.data());
            stale_[buffer] = false;
        }
        write_(buffer);
    }
}

void HostView::fill(std::size_t buffer, Bytes pages, std::size_t offset) {
    const std::lock_guard lock(copying_);
    try {
        if (pages.empty()) {
            throw Error(Errc::usage, "the test of leave_if() reads a large buffer that it does not "
                                     "name, and that cannot be fetched on demand; name it");
        }
        read_(buffer, pages, offset);
        note_shown(buffer, pages, offset);
        stale_[buffer] = false;
    } catch (...) {
        failure_ = std::current_exception();
    }
}

/// Returns false if the buffer must be fetched now.
bool HostView::fetch_on_touch(std::size_t buffer) {
    const Bytes all = buffers_[buffer].memory;
    if (buffers_[buffer].is_small() || all.data() != buffers_[buffer].original.data()) {
        return false;
    }
    stale_[buffer] = true; // even if it is not, since only a touch shows that a test may change it
    PageTrap &trap = traps_.try_emplace(buffer, all).first->second;
    const std::size_t begin = trap.pages().data() - all.data();
    const std::size_t end = begin + trap.pages().size();
    const bool armed = trap.arm([=, this](Bytes pages) { fill(buffer, pages, begin); });
    if (armed) {
        const std::lock_guard lock(copying_);
        // The first and last pages may hold other objects too, so they are not protected.
        read_(buffer, all.first(begin), 0);
        read_(buffer, all.subspan(end), end);
        note_shown(buffer, all.first(begin), 0);
        note_shown(buffer, all.subspan(end), end);
    }
    return armed;
}

void HostView::show(std::optional<std::size_t> named, const std::function<void()> &test) {
    const auto stop_fetching = [&] {
        for (auto &[buffer, trap] : traps_) {
            trap.drop_fill();
        }
        if (failure_) {
            std::rethrow_exception(std::exchange(failure_, nullptr));
        }
    };
    shown_.clear();
    try {
        for (std::size_t i = 0; i < buffers_.size(); ++i) {
            const bool is_trapped = buffers_[i].written && named && i != named && fetch_on_touch(i);
            if (!is_trapped && (buffers_[i].written || buffers_[i].is_small())) {
                fetch(i);
                const std::lock_guard lock(copying_);
                note_shown(i, buffers_[i].memory, 0);
            }
        }
        test();
    } catch (...) {
        stop_fetching();
        throw;
    }
    stop_fetching();
    write_changes();
}

} // namespace hetsched::portable::detail
