// SPDX-License-Identifier: MIT
// The back end of a build without the toolkit's headers. Programs link, and never get a Device.
#include "runtime/task/backend.hpp"

namespace hetsched {
namespace {

const char *absence() {
    return "this libhetsched was built without CUDA; install the CUDA toolkit and build it again";
}

[[noreturn]] void refuse() {
    throw Error(Errc::no_unit, absence());
}

} // namespace

constinit const detail::Backend detail::cuda_backend{
    absence, [] { return false; },
    [](const Definition &, const hetsched_unit &) -> std::unique_ptr<Session> { refuse(); }};

namespace cuda {

Memory::~Memory() = default;

// clang-format off
void Memory::read_bytes(std::span<std::byte>, std::size_t) const { refuse(); }
void Memory::write_bytes(std::span<const std::byte>, std::size_t) { refuse(); }
Memory Device::allocate_array(std::size_t, std::size_t) { refuse(); }
void Device::launch_with(std::string_view, const Range &, std::span<const Argument>) { refuse(); }
void Device::finish() { refuse(); }
const std::string &Device::name() const { refuse(); }
unsigned Device::compute_units() const { refuse(); }
int Device::id() const { refuse(); }
CUctx_st *Device::context() const { refuse(); }
CUstream_st *Device::stream() const { refuse(); }
CUmod_st *Device::program() const { refuse(); }
// clang-format on

} // namespace cuda
} // namespace hetsched
