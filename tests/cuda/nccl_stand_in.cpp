// SPDX-License-Identifier: MIT
// A libnccl.so.2 that allocates as a communicator does: by calling the driver from its own code.
#include <cuda.h>

extern "C" __attribute__((visibility("default"))) CUdeviceptr standInCommunicator() {
    CUdeviceptr buffer = 0;
    return cuMemAlloc(&buffer, 4096) == CUDA_SUCCESS ? buffer : 0;
}
