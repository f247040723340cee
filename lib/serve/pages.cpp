// SPDX-License-Identifier: MIT
#include "serve/pages.hpp"

#include "base/wire.hpp"

#include <fcntl.h>

#include <system_error>

namespace hetsched::serve {
namespace {

Mapping private_pages(std::size_t count) {
    return {count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1};
}

} // namespace

Fd share_page(Mapping &at) {
    if (!at) {
        at = private_pages(1);
    }
    Fd fd(memfd_create("hetsched", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!at || !fd || ftruncate(fd.get(), static_cast<off_t>(page_size())) != 0 ||
        mmap(at.at<void>(), page_size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd.get(),
             0) == MAP_FAILED ||
        fcntl(fd.get(), F_ADD_SEALS,
              F_SEAL_FUTURE_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
        return {};
    }
    madvise(at.at<void>(), page_size(), MADV_DONTFORK);
    return fd;
}

LivenessPage::LivenessPage() : pages_(private_pages(2)) {
    if (pages_) {
        fd_ = share_page(pages_);
    }
    if (!fd_) {
        throw std::system_error(errno, std::generic_category(), "cannot share memory with clients");
    }

    // The mutex straddles the two pages. Its list pointers, which would give away the host's
    // addresses, lie in the private one.
    static_assert(offsetof(pthread_mutex_t, __data.__lock) == 0);
    mutex_ = pages_.at<pthread_mutex_t>(wire::liveness_offset());
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex_, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

} // namespace hetsched::serve
