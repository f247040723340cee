// SPDX-License-Identifier: MIT
// Descriptors and per-process state that a forked child must not inherit.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>

namespace hetsched::detail {

/// A descriptor inside a program that does not know of it. It is closed in every forked child,
/// where get() is then -1. It is never one of the standard streams.
class PrivateFd {
  public:
    /// `in_child` runs in each child too, and may do only what a signal handler may.
    explicit PrivateFd(std::function<void()> in_child = {});
    PrivateFd(const PrivateFd &) = delete;
    PrivateFd &operator=(const PrivateFd &) = delete;
    ~PrivateFd();

    /// Replaces the descriptor with what `open` returns, with no fork in between. 0 or a negative
    /// errno.
    int reset(const std::function<int()> &open);

    [[nodiscard]] int get() const { return fd_; }

    /// False once the program has closed it, as with closefrom(). The number may then be that of
    /// one of the program's own files, and is never closed here.
    [[nodiscard]] bool intact() const;

    /// Whether another PrivateFd has been given its number. Makes no system call.
    [[nodiscard]] bool superseded() const { return superseded_; }

  private:
    friend struct ForkHandlers;

    void close();

    int fd_ = -1;
    dev_t device_ = 0;
    ino_t inode_ = 0;
    std::atomic<bool> superseded_ = false;
    std::function<void()> in_child_;
};

/// A counter that goes up in the child at each fork, so that an object can tell that it was
/// inherited.
unsigned fork_generation();

/// This process's own T, made at first use and never destroyed. A forked child gets a new one,
/// since the parent's may be locked by a thread that the child does not have.
template <typename T> T &per_process() {
    struct Node {
        T value;
        unsigned generation;
        Node *inherited;
    };
    static std::atomic<Node *> latest;

    const unsigned generation = fork_generation();
    Node *node = latest.load();
    if (node == nullptr || node->generation != generation) {
        auto *fresh = new Node{{}, generation, node};
        if (latest.compare_exchange_strong(node, fresh)) {
            return fresh->value;
        }
        delete fresh;
    }
    return node->value;
}

} // namespace hetsched::detail
