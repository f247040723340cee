// SPDX-License-Identifier: MIT
// A Model in a file, for processes of any user to share in real time.
#pragma once

#include "cuda/double/card/model.hpp"

#include <string>

namespace cuda_double::card {

inline Time real_time() {
    return std::chrono::steady_clock::now().time_since_epoch();
}

/// Failures are thrown as std::system_error. A process that is killed, even with the lock held,
/// loses its contexts and holds nobody up.
class SharedModel {
    struct Contents;

  public:
    /// The model, for as long as this holds its lock.
    class Locked {
      public:
        explicit Locked(const SharedModel &shared);
        Locked(const Locked &) = delete;
        Locked &operator=(const Locked &) = delete;
        ~Locked();

        Model *operator->() const;

      private:
        Contents &contents_;
    };

    /// Fills an empty file.
    static void create(const std::string &path, const Parameters &parameters);

    explicit SharedModel(const std::string &path);
    SharedModel(const SharedModel &) = delete;
    SharedModel &operator=(const SharedModel &) = delete;
    ~SharedModel();

    [[nodiscard]] Locked lock() const { return Locked(*this); }

    /// A context that is closed when this process ends; -1 if there is no room.
    [[nodiscard]] int open_context(int card, int pid, int tag) const;
    void close_context(int context) const;

  private:
    void close_orphans() const;

    int file_ = -1;
    Contents *contents_ = nullptr;
};

} // namespace cuda_double::card
