// SPDX-License-Identifier: MIT
// The back end of a build without the toolkit's headers. Programs link, and never get a Device.
#include "runtime/task/backend.hpp"

namespace hetsched {
namespace {

const char *why_no_cuda() {
    return "this libhetsched was built without CUDA; install the CUDA toolkit and build it again";
}

[[noreturn]] void throw_no_cuda() {
    throw Error(Errc::no_unit, why_no_cuda());
}

} // namespace

constinit const detail::Backend detail::cuda_backend{
    why_no_cuda, [] { return false; },
    [](const Definition &, const hetsched_unit &) -> std::unique_ptr<Session> { throw_no_cuda(); }};

namespace cuda {

Memory::~Memory() = default;

// clang-format off
void Memory::read_bytes(std::span<std::byte>, std::size_t) const { throw_no_cuda(); }
void Memory::write_bytes(std::span<const std::byte>, std::size_t) { throw_no_cuda(); }
Memory Device::allocate_array(std::size_t, std::size_t) { throw_no_cuda(); }
void Device::launch_with(std::string_view, const Range &, std::span<const Argument>) { throw_no_cuda(); }
void Device::finish() { throw_no_cuda(); }
const std::string &Device::name() const { throw_no_cuda(); }
unsigned Device::compute_units() const { throw_no_cuda(); }
int Device::id() const { throw_no_cuda(); }
CUctx_st *Device::context() const { throw_no_cuda(); }
CUstream_st *Device::stream() const { throw_no_cuda(); }
CUmod_st *Device::program() const { throw_no_cuda(); }
// clang-format on

} // namespace cuda
} // namespace hetsched
