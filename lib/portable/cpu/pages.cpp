// SPDX-License-Identifier: MIT
#include "portable/cpu/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

namespace hetsched::portable::detail {
namespace {

void protect(std::byte *start, std::size_t size, int access) {
    if (mprotect(start, size, access) != 0) {
        throw std::bad_alloc();
    }
}

} // namespace

Pages::Pages(std::size_t bytes) {
    void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) {
        throw std::bad_alloc();
    }
    // The mapping is used sparsely, so clearing huge pages would cost more than they save.
    madvise(start, bytes, MADV_NOHUGEPAGE);
    mapping_ = {static_cast<std::byte *>(start), Unmap{bytes}};
    usable_ = {mapping_.get(), bytes};
}

void Pages::Unmap::operator()(std::byte *start) const {
    munmap(start, size);
}

std::size_t Pages::page_size() {
    return sysconf(_SC_PAGESIZE);
}

Pages Pages::guarded(std::size_t bytes) {
    const std::size_t page = page_size();
    const std::size_t end = page + (bytes + page - 1) / page * page;
    Pages pages(end + page);
    pages.guard(0);
    pages.guard(end);
    pages.usable_ = pages.usable_.subspan(end - bytes, bytes);
    return pages;
}

void Pages::guard(std::size_t offset) {
    protect(mapping_.get() + offset, page_size(), PROT_NONE);
}

void Pages::make_read_only() {
    protect(mapping_.get() + page_size(), mapping_.get_deleter().size - 2 * page_size(), PROT_READ);
}

} // namespace hetsched::portable::detail
