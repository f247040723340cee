// SPDX-License-Identifier: MIT
// Descriptors and per-process state that a forked child must not inherit.
#pragma once

#include <atomic>
#include <functional>

namespace hetsched::detail {

/// A descriptor that is closed in every forked child, where get() is then -1.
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

  private:
    friend struct ForkHandlers;

    int fd_ = -1;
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
