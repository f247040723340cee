// SPDX-License-Identifier: MIT
// A card's context and modules, which all of a process's tasks share and which last to its end.
#pragma once

#include "devices/cuda_driver.hpp"
#include "runtime/cuda/compiler.hpp"
#include "runtime/cuda/staging.hpp"
#include "runtime/handle_cache.hpp"

namespace hetsched::detail {

/// One CUDA device, with its primary context and its loaded modules. Thread-safe.
class Card {
  public:
    /// The cause and the remedy, if this process can reach no card; else null.
    static const char *why_unavailable();

    /// The card with this identity, or the first card if it is empty. Throws Error if the card is
    /// out of reach.
    static Card &find(std::string_view identity);

    /// Compiles and loads at the first call; other threads wait for that. Throws Errc::build for a
    /// wrong source, and other codes if this card cannot run it; it then keeps nothing.
    CUmodule module(const cuda::Source &source);

    [[nodiscard]] int attribute(CUdevice_attribute which) const;

    const CUdevice id;
    const std::string name;
    CUctx_st *const context; ///< the primary one, so that tasks can call libraries such as cuBLAS
    Staging staging{context};

  private:
    explicit Card(CUdevice device);
    [[nodiscard]] CUmodule load(const cuda::Source &source) const;

    HandleCache<std::pair<std::string, std::string>, CUmodule> modules_; ///< by options and text
};

} // namespace hetsched::detail
