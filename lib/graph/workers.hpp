// SPDX-License-Identifier: MIT
// Threads that stand for tasks: as many as there are tasks under way.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace hetsched::detail {

/// Thread-safe. The destructor waits for every job.
class Workers {
  public:
    /// Starts one thread, so that a job always has one to wait for.
    Workers() { hire(); }
    Workers(const Workers &) = delete;
    Workers &operator=(const Workers &) = delete;

    ~Workers() {
        {
            const std::lock_guard guard(mutex_);
            closing_ = true;
        }
        wake_.notify_all();
        for (std::thread &thread : threads_) {
            thread.join();
        }
    }

    void submit(std::function<void()> job) {
        const std::lock_guard guard(mutex_);
        jobs_.push_back(std::move(job));
        if (++unfinished_ > threads_.size()) {
            try {
                hire();
            } catch (const std::system_error &) {
                // At the limit on threads, the job waits for one of those that we have.
            }
        }
        wake_.notify_one();
    }

  private:
    void hire() {
        threads_.emplace_back([this] { work(); });
    }

    void work() {
        for (std::unique_lock lock(mutex_);; --unfinished_) {
            wake_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
            if (jobs_.empty()) {
                return;
            }
            const std::function<void()> job = std::move(jobs_.front());
            jobs_.pop_front();
            lock.unlock();
            job();
            lock.lock();
        }
    }

    std::mutex mutex_;
    std::condition_variable wake_;
    std::deque<std::function<void()>> jobs_;
    std::size_t unfinished_ = 0;
    bool closing_ = false;
    std::vector<std::thread> threads_;
};

} // namespace hetsched::detail
