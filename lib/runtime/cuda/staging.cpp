// SPDX-License-Identifier: MIT
#include "runtime/cuda/staging.hpp"

#include "base/cores.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <optional>
#include <thread>

namespace hetsched::detail {
namespace {

/// A chunk takes some 80 us on the fastest bus, which hides the gap between two transfers.
constexpr std::size_t chunk_bytes = std::size_t{4} << 20;
constexpr std::size_t most_copy_threads = 8;

struct Chunk {
    std::size_t offset;
    std::size_t size;
};

/// Hands each chunk of a copy to one thread.
class Chunks {
  public:
    explicit Chunks(std::size_t bytes) : bytes_(bytes) {}

    std::optional<Chunk> next() {
        const std::size_t offset = taken_.fetch_add(chunk_bytes);
        if (offset >= bytes_) {
            return std::nullopt;
        }
        return Chunk{offset, std::min(chunk_bytes, bytes_ - offset)};
    }

  private:
    std::size_t bytes_;
    std::atomic<std::size_t> taken_{0};
};

/// Zero if a direct copy is as fast: the memory is small, or pinned already.
std::size_t copy_threads_for(std::span<const std::byte> host) {
    unsigned type = 0;
    if (host.size() < 2 * chunk_bytes ||
        cuda_driver()->cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                             reinterpret_cast<CUdeviceptr>(host.data())) ==
            CUDA_SUCCESS) {
        return 0; // the query succeeds only for memory that the driver manages
    }
    return std::min<std::size_t>(
        {host.size() / (2 * chunk_bytes), usable_cores(), most_copy_threads});
}

} // namespace

/// Two pinned buffers for one thread. Made, used and destroyed with the context current.
class Staging::DoubleBuffer {
  public:
    DoubleBuffer() {
        for (Buffer &buffer : buffers_) {
            complete_ = complete_ && ok(cu_.cuMemHostAlloc(&buffer.bytes, chunk_bytes, 0)) &&
                        ok(cu_.cuEventCreate(&buffer.used, CU_EVENT_DISABLE_TIMING));
        }
    }
    DoubleBuffer(const DoubleBuffer &) = delete;
    DoubleBuffer &operator=(const DoubleBuffer &) = delete;
    ~DoubleBuffer() {
        for (const Buffer &buffer : buffers_) {
            if (buffer.used != nullptr) {
                cu_.cuEventDestroy(buffer.used);
            }
            if (buffer.bytes != nullptr) {
                cu_.cuMemFreeHost(buffer.bytes);
            }
        }
    }

    [[nodiscard]] bool complete() const { return complete_; }

    CUresult write(CUstream stream, CUdeviceptr to, const std::byte *from, Chunks &chunks) {
        status_ = CUDA_SUCCESS;
        for (unsigned side = 0; const auto chunk = chunks.next(); side ^= 1) {
            const Buffer &buffer = buffers_[side];
            if (!ok(cu_.cuEventSynchronize(buffer.used))) {
                break;
            }
            std::memcpy(buffer.bytes, from + chunk->offset, chunk->size);
            if (!ok(cu_.cuMemcpyHtoDAsync(to + chunk->offset, buffer.bytes, chunk->size, stream)) ||
                !ok(cu_.cuEventRecord(buffer.used, stream))) {
                break;
            }
        }
        return status_;
    }

    CUresult read(CUstream stream, std::byte *to, CUdeviceptr from, Chunks &chunks) {
        status_ = CUDA_SUCCESS;
        const auto fetch = [&](const Buffer &buffer) {
            const auto chunk = chunks.next();
            const bool queued = chunk &&
                                ok(cu_.cuMemcpyDtoHAsync(buffer.bytes, from + chunk->offset,
                                                         chunk->size, stream)) &&
                                ok(cu_.cuEventRecord(buffer.used, stream));
            return queued ? chunk : std::nullopt;
        };
        auto arriving = fetch(buffers_[0]);
        for (unsigned side = 0; arriving; side ^= 1) {
            const auto following = fetch(buffers_[side ^ 1]);
            if (!ok(cu_.cuEventSynchronize(buffers_[side].used))) {
                break;
            }
            std::memcpy(to + arriving->offset, buffers_[side].bytes, arriving->size);
            arriving = following;
        }
        return status_;
    }

  private:
    struct Buffer {
        void *bytes = nullptr;
        CUevent used = nullptr; ///< follows the card's latest access
    };

    /// Keeps the first error.
    bool ok(CUresult status) {
        status_ = status_ != CUDA_SUCCESS ? status_ : status;
        return status_ == CUDA_SUCCESS;
    }

    const CudaDriver &cu_ = *cuda_driver();
    std::array<Buffer, 2> buffers_;
    bool complete_ = true;
    CUresult status_ = CUDA_SUCCESS;
};

Staging::Staging(CUcontext context) : context_(context) {}

Staging::~Staging() = default;

std::vector<std::unique_ptr<Staging::DoubleBuffer>> Staging::borrow(std::size_t wanted) {
    std::vector<std::unique_ptr<DoubleBuffer>> pairs;
    for (const std::lock_guard lock(mutex_); pairs.size() < wanted && !idle_.empty();
         idle_.pop_back()) {
        pairs.push_back(std::move(idle_.back()));
    }
    while (pairs.size() < wanted) {
        auto pair = std::make_unique<DoubleBuffer>();
        if (!pair->complete()) {
            break;
        }
        pairs.push_back(std::move(pair));
    }
    return pairs;
}

template <typename Direct, typename Staged>
CUresult Staging::copy(CUstream stream, std::span<const std::byte> host, Direct direct,
                       Staged staged) {
    const CurrentContext current(context_);
    auto pairs = borrow(copy_threads_for(host));
    std::vector<CUresult> results(pairs.size(), CUDA_SUCCESS);
    if (pairs.empty()) {
        results.push_back(direct());
    } else {
        Chunks chunks(host.size());
        const auto work = [&](std::size_t i) {
            const CurrentContext in_this_thread(context_);
            results[i] = staged(*pairs[i], chunks);
        };
        std::vector<std::jthread> threads;
        try {
            for (std::size_t i = 1; i < pairs.size(); ++i) {
                threads.emplace_back(work, i);
            }
        } catch (const std::system_error &) {
            // The threads that did start take every chunk.
        }
        work(0);
    }
    results.push_back(cuda_driver()->cuStreamSynchronize(stream));

    const std::lock_guard lock(mutex_);
    std::ranges::move(pairs, std::back_inserter(idle_));
    std::erase(results, CUDA_SUCCESS);
    return results.empty() ? CUDA_SUCCESS : results.front();
}

CUresult Staging::write(CUstream stream, CUdeviceptr to, std::span<const std::byte> from) {
    return copy(
        stream, from,
        [&] { return cuda_driver()->cuMemcpyHtoDAsync(to, from.data(), from.size(), stream); },
        [&](DoubleBuffer &pair, Chunks &chunks) {
            return pair.write(stream, to, from.data(), chunks);
        });
}

CUresult Staging::read(CUstream stream, std::span<std::byte> to, CUdeviceptr from) {
    return copy(
        stream, to,
        [&] { return cuda_driver()->cuMemcpyDtoHAsync(to.data(), from, to.size(), stream); },
        [&](DoubleBuffer &pair, Chunks &chunks) {
            return pair.read(stream, to.data(), from, chunks);
        });
}

} // namespace hetsched::detail
