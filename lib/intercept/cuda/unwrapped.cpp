// SPDX-License-Identifier: MIT
// The functions that a locked driver still answers. They go straight to it, but the shim must have
// them: the linker does not look behind the shim for a program's calls, and nor does dlsym()
// once the driver has moved.
#include "intercept/cuda/driver.hpp"

namespace hetsched::intercept::cuda {

HETSCHED_HOOK cuDriverGetVersion(int *version) {
    return HETSCHED_REAL(cuDriverGetVersion).even_if_locked(version);
}

/// For a function of an error's or a process's number, and a pointer.
#define HETSCHED_UNWRAPPED(name)                                                                   \
    HETSCHED_HOOK name(int number, void *pointer) {                                                \
        return HETSCHED_REAL(name).even_if_locked(number, pointer);                                \
    }

HETSCHED_UNWRAPPED(cuCheckpointProcessCheckpoint)
HETSCHED_UNWRAPPED(cuCheckpointProcessGetRestoreThreadId)
HETSCHED_UNWRAPPED(cuCheckpointProcessGetState)
HETSCHED_UNWRAPPED(cuCheckpointProcessLock)
HETSCHED_UNWRAPPED(cuCheckpointProcessRestore)
HETSCHED_UNWRAPPED(cuCheckpointProcessUnlock)
HETSCHED_UNWRAPPED(cuGetErrorName)
HETSCHED_UNWRAPPED(cuGetErrorString)

#undef HETSCHED_UNWRAPPED

} // namespace hetsched::intercept::cuda
