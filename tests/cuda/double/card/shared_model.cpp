// SPDX-License-Identifier: MIT
// The owner of context N keeps a lock on byte N of the file, which the kernel drops when it dies.
#include "cuda/double/card/shared_model.hpp"

#include "cuda/double/card/mapped_file.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

namespace cuda_double::card {
namespace {

constexpr Time between_orphan_checks = std::chrono::milliseconds(10);

struct flock byte_lock(int context, short type) {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = context;
    lock.l_len = 1;
    return lock;
}

} // namespace

struct SharedModel::Contents {
    pthread_mutex_t mutex;
    Time next_orphan_check;
    Model model;
};

void SharedModel::create(const std::string &path, const Parameters &parameters) {
    if (truncate(path.c_str(), sizeof(Contents)) != 0) {
        throw std::system_error(errno, std::generic_category(), path);
    }
    const SharedModel shared(path);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared.contents_->mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
    shared.contents_->model.start(parameters, real_time());
}

SharedModel::SharedModel(const std::string &path) {
    contents_ = map_file<Contents>(path, "simulated card", file_);
}

SharedModel::~SharedModel() {
    munmap(contents_, sizeof(Contents));
    close(file_);
}

int SharedModel::open_context(int card, int pid, int tag) const {
    const Locked model = lock();
    const int context = model->open_context(card, pid, tag);
    if (context >= 0) {
        struct flock mine = byte_lock(context, F_WRLCK);
        fcntl(file_, F_OFD_SETLK, &mine);
    }
    return context;
}

void SharedModel::close_context(int context) const {
    const Locked model = lock();
    model->close_context(context);
    struct flock mine = byte_lock(context, F_UNLCK);
    fcntl(file_, F_OFD_SETLK, &mine);
}

void SharedModel::close_orphans() const {
    Model &model = contents_->model;
    for (int context = 0; context < model.contexts(); ++context) {
        // Unlike F_OFD_GETLK, this sees our own locks too.
        if (struct flock owner = byte_lock(context, F_WRLCK); model.context(context).open &&
                                                              fcntl(file_, F_GETLK, &owner) == 0 &&
                                                              owner.l_type == F_UNLCK) {
            model.advance(real_time());
            model.close_context(context);
        }
    }
}

// The model derives what runs from its counters at each call, so a call that was cut short costs at
// most the accounting of one step.
SharedModel::Locked::Locked(const SharedModel &shared) : contents_(*shared.contents_) {
    if (pthread_mutex_lock(&contents_.mutex) == EOWNERDEAD) {
        pthread_mutex_consistent(&contents_.mutex);
    }
    if (const Time now = real_time(); now >= contents_.next_orphan_check) {
        contents_.next_orphan_check = now + between_orphan_checks;
        shared.close_orphans();
    }
}

SharedModel::Locked::~Locked() {
    pthread_mutex_unlock(&contents_.mutex);
}

Model *SharedModel::Locked::operator->() const {
    return &contents_.model;
}

} // namespace cuda_double::card
