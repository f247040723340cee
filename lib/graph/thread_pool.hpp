// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace hetsched::detail {

/// A thread pool that grows to one thread for each unfinished job, since a job blocks while its
/// task waits for a unit. Thread-safe. The destructor waits for every job.
class ThreadPool {
  public:
    /// Starts one thread, so that jobs run even if no more can be started.
    ThreadPool() { start_thread(); }
    ThreadPool(const ThreadPool &) = delete;
    ThreadPool &operator=(const ThreadPool &) = delete;

    ~ThreadPool() {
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
                start_thread();
            } catch (const std::system_error &) {
                // At the limit on threads, the job waits for one of those that we have.
            }
        }
        wake_.notify_one();
    }

  private:
    void start_thread() {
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
