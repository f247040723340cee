// SPDX-License-Identifier: MIT
// The driver's streams on a simulated card. All but the clock's functions need the driver's lock.
#pragma once

#include "cuda/double/driver.hpp"

namespace cuda_double::simulated {

/// Aborts if the file is no simulated card.
void start(const char *path, int tag);

bool is_on();

/// Around each call, for the calling thread's clock. The second may sleep.
void enter(std::string_view function);
void leave();

/// Waits for room in the stream's queue, with the lock released.
void submit(std::unique_lock<std::mutex> &lock, CUstream stream, const Command &command,
            const std::vector<Mark> &after);

/// Brings the mark's stream up to the present, or up to the mark.
void poll(Mark mark);

void wait(std::unique_lock<std::mutex> &lock, Mark mark);

void close(CUstream stream);
void close(CUcontext context);

} // namespace cuda_double::simulated
