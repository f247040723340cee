// SPDX-License-Identifier: MIT
// A card's context and compiled code, which all of a process's tasks share.
#pragma once

#include "devices/cuda_driver.hpp"
#include "runtime/cuda/compiler.hpp"
#include "runtime/cuda/staging.hpp"
#include "runtime/handle_cache.hpp"

namespace hetsched::detail {

/// One CUDA device. A context takes hundreds of megabytes of its memory, so there is none until a
/// task is about to run on it. Thread-safe.
class Card {
  public:
    /// The cause and the remedy, if this process can reach no card; else null.
    static const char *why_unavailable();

    /// The card with this identity, or the first card if it is empty. Throws Error if the card is
    /// out of reach.
    static Card &find(std::string_view identity);

    /// Compiles at the first call, with no context; other threads wait for that. Throws Errc::build
    /// for a wrong source, and other codes if this card cannot run it; it then keeps nothing.
    const std::string &image(const cuda::Source &source);

    /// Retains the primary context, so that tasks can call libraries such as cuBLAS, until the
    /// process ends. The next three functions need it.
    void open();

    /// A new module, with variables of its own.
    [[nodiscard]] CUmodule load(const std::string &image) const;
    [[nodiscard]] CUcontext context() const { return context_; }
    [[nodiscard]] Staging &staging() { return *staging_; }

    [[nodiscard]] int attribute(CUdevice_attribute which) const;

    const CUdevice id;
    const std::string name;

  private:
    explicit Card(CUdevice device);
    [[nodiscard]] std::string compile(const cuda::Source &source) const;

    /// By options and text.
    HandleCache<std::pair<std::string, std::string>, const std::string *> images_;
    std::mutex opening_;
    CUcontext context_ = nullptr;
    std::unique_ptr<Staging> staging_;
};

} // namespace hetsched::detail
