// SPDX-License-Identifier: MIT
// The public classes of <hetsched/cuda.hpp>.
#include "runtime/buffer_bounds.hpp"
#include "runtime/cuda/session.hpp"

#include <algorithm>
#include <climits>

namespace hetsched::cuda {
namespace {

using detail::check_bounds;
using detail::check_cuda;
using detail::CurrentContext;
using Kernel = detail::CudaSession::Kernel;
using std::to_string;

constexpr unsigned warp = 32;
constexpr unsigned usual_block = 256;
constexpr std::array<std::size_t, 3> longest_block{1024, 1024, 64};
constexpr std::array<std::size_t, 3> longest_grid{INT_MAX, 65535, 65535};
constexpr std::size_t shared_alignment = 16;

[[noreturn]] void misuse(std::string_view kernel, const std::string &problem) {
    throw Error(Errc::usage, "kernel " + std::string(kernel) + " was given " + problem);
}

/// The largest divisor up to `limit`, in whole warps if there is one.
std::size_t block_side(std::size_t threads, std::size_t limit) {
    for (const std::size_t stride : {warp, 1U}) {
        for (std::size_t side = limit / stride * stride; side > 0; side -= stride) {
            if (threads % side == 0) {
                return side;
            }
        }
    }
    return 1;
}

struct Shape {
    std::array<unsigned, 3> grid{1, 1, 1};
    std::array<unsigned, 3> block{1, 1, 1};
};

Shape shape_of(const Range &range, const Kernel &kernel, std::string_view name) {
    Shape shape;
    std::size_t room = std::min(usual_block, kernel.most_threads);
    for (unsigned i = 0; i < std::min(range.dimensions, 3U); ++i) {
        const std::size_t threads = range.global[i];
        const std::size_t side = range.local[0] != 0
                                     ? range.local[i]
                                     : block_side(threads, std::min(room, longest_block[i]));
        if (side == 0 || side > longest_block[i] || threads % side != 0) {
            misuse(name, to_string(threads) + " threads in blocks of " + to_string(side) +
                             "; use a block size that divides them, up to " +
                             to_string(longest_block[i]));
        }
        if (threads / side > longest_grid[i]) {
            misuse(name, to_string(threads / side) + " blocks along one side; launch at most " +
                             to_string(longest_grid[i]));
        }
        room /= side;
        shape.block[i] = side;
        shape.grid[i] = threads / side;
    }
    return shape;
}

/// The driver checks nothing: it reads as many bytes as the kernel declares from each argument.
void check_arguments(std::span<const Device::Argument> arguments,
                     const std::vector<std::size_t> &sizes, std::string_view name) {
    if (arguments.size() != sizes.size()) {
        misuse(name, to_string(arguments.size()) + " arguments; pass " + to_string(sizes.size()));
    }
    for (std::size_t i = 0; i < sizes.size(); ++i) {
        const auto size = arguments[i].value != nullptr ? arguments[i].size : sizeof(unsigned);
        if (size != sizes[i]) {
            misuse(name, to_string(size) + " bytes as argument " + to_string(i + 1) +
                             ", which has " + to_string(sizes[i]) +
                             "; pass the type that it declares");
        }
    }
}

} // namespace

Memory::~Memory() {
    if (handle_ != 0) {
        const CurrentContext current(queue_->card.context());
        detail::cuda_driver()->cuStreamSynchronize(queue_->handle);
        detail::cuda_driver()->cuMemFree(handle_);
    }
}

void Memory::read_bytes(std::span<std::byte> to, std::size_t offset) const {
    check_bounds(offset, to.size(), bytes_);
    if (!to.empty()) {
        check_cuda(queue_->card.staging().read(queue_->handle, to, handle_ + offset),
                   "read a buffer on ", queue_->card.name);
    }
}

void Memory::write_bytes(std::span<const std::byte> from, std::size_t offset) {
    check_bounds(offset, from.size(), bytes_);
    if (!from.empty()) {
        check_cuda(queue_->card.staging().write(queue_->handle, handle_ + offset, from),
                   "write a buffer on ", queue_->card.name);
    }
}

Memory Device::allocate_array(std::size_t count, std::size_t size) {
    Memory memory;
    if (count == 0) {
        return memory; // CUDA has no empty buffers; a kernel sees a null pointer
    }
    CUresult status = CUDA_ERROR_OUT_OF_MEMORY;
    CUdeviceptr address = 0;
    if (!__builtin_mul_overflow(count, size, &memory.bytes_)) {
        const CurrentContext current(context());
        status = session_->cu.cuMemAlloc(&address, memory.bytes_);
    }
    if (status != CUDA_SUCCESS) {
        check_cuda(status, "allocate " + to_string(count) + " elements on ", name());
    }
    memory.queue_ = session_->stream;
    memory.handle_ = address;
    return memory;
}

void Device::launch_with(std::string_view kernel, const Range &range,
                         std::span<const Argument> arguments) {
    const CurrentContext current(context());
    Kernel &found = session_->kernel(kernel);
    if (found.parameters) {
        check_arguments(arguments, *found.parameters, kernel);
    }

    std::vector<void *> values(arguments.size());
    std::vector<unsigned> offsets;
    std::size_t shared = 0;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
        values[i] = const_cast<void *>(arguments[i].value);
        if (values[i] != nullptr) {
            continue;
        }
        shared = (shared + shared_alignment - 1) / shared_alignment * shared_alignment;
        offsets.resize(arguments.size());
        offsets[i] = shared;
        values[i] = &offsets[i];
        shared += std::min<std::size_t>(arguments[i].size, UINT_MAX);
    }
    if (shared > found.most_shared) {
        session_->allow_all_shared(found);
    }
    if (shared > found.most_shared) {
        throw Error(Errc::device, "kernel " + std::string(kernel) + " can have " +
                                      to_string(found.most_shared) + " bytes of shared memory on " +
                                      name() + "; use less");
    }

    const auto [grid, block] = shape_of(range, found, kernel);
    if (std::ranges::find(grid, 0U) != grid.end()) {
        return; // the driver refuses an empty grid
    }
    check_cuda(session_->cu.cuLaunchKernel(found.handle, grid[0], grid[1], grid[2], block[0],
                                           block[1], block[2], shared, stream(), values.data(),
                                           nullptr),
               "launch kernel ", kernel);
}

void Device::finish() {
    session_->synchronize();
}

const std::string &Device::name() const {
    return session_->card.name;
}

unsigned Device::compute_units() const {
    return session_->compute_units;
}

int Device::id() const {
    return session_->card.id;
}

CUctx_st *Device::context() const {
    return session_->card.context();
}

CUstream_st *Device::stream() const {
    return session_->stream->handle;
}

CUmod_st *Device::program() const {
    return session_->module;
}

} // namespace hetsched::cuda
