// SPDX-License-Identifier: MIT
// The public classes of <hetsched/opencl.hpp>.
#include "runtime/buffer_bounds.hpp"
#include "runtime/opencl/session.hpp"
#include "runtime/opencl/status.hpp"

#include <algorithm>

namespace hetsched::opencl {
namespace {

using detail::check_bounds;
using detail::check_opencl;
using detail::opencl_loader;

} // namespace

Memory::~Memory() {
    if (handle_ != nullptr) {
        opencl_loader()->clReleaseMemObject(handle_);
        opencl_loader()->clReleaseCommandQueue(queue_);
    }
}

void Memory::read_bytes(std::span<std::byte> to, std::size_t offset) const {
    check_bounds(offset, to.size(), bytes_);
    if (!to.empty()) {
        check_opencl(opencl_loader()->clEnqueueReadBuffer(queue_, handle_, CL_TRUE, offset,
                                                          to.size(), to.data(), 0, nullptr,
                                                          nullptr),
                     "read a buffer");
    }
}

void Memory::write_bytes(std::span<const std::byte> from, std::size_t offset) {
    check_bounds(offset, from.size(), bytes_);
    if (!from.empty()) {
        check_opencl(opencl_loader()->clEnqueueWriteBuffer(queue_, handle_, CL_TRUE, offset,
                                                           from.size(), from.data(), 0, nullptr,
                                                           nullptr),
                     "write a buffer");
    }
}

Memory Device::allocate_array(std::size_t count, std::size_t size) {
    Memory memory;
    if (count == 0) {
        return memory; // OpenCL has no empty buffers; a kernel sees a null pointer
    }
    cl_int status = CL_INVALID_BUFFER_SIZE;
    if (!__builtin_mul_overflow(count, size, &memory.bytes_)) {
        memory.handle_ = session_->cl.clCreateBuffer(session_->context, CL_MEM_READ_WRITE,
                                                     memory.bytes_, nullptr, &status);
    }
    if (status != CL_SUCCESS) {
        check_opencl(status, "allocate " + std::to_string(count) + " elements on ", name());
    }
    memory.queue_ = session_->queue;
    session_->cl.clRetainCommandQueue(memory.queue_);
    return memory;
}

void Device::launch_with(std::string_view kernel, const Range &range,
                         std::span<const Argument> arguments) {
    auto &found = session_->kernel(kernel);
    // The driver would fill in missing ones from the launch before.
    if (arguments.size() != found.arguments) {
        throw Error(Errc::usage, "kernel " + std::string(kernel) + " was given " +
                                     std::to_string(arguments.size()) + " arguments; pass " +
                                     std::to_string(found.arguments));
    }
    for (cl_uint i = 0; i < found.arguments; ++i) {
        const cl_int status = session_->cl.clSetKernelArg(found.handle.get(), i, arguments[i].size,
                                                          arguments[i].value);
        if (status != CL_SUCCESS) {
            check_opencl(status, "set argument " + std::to_string(i + 1) + " of kernel ", kernel);
        }
    }
    const auto *end = range.global.begin() + std::min<std::size_t>(range.dimensions, 3);
    if (std::find(range.global.begin(), end, 0) != end) {
        return; // older drivers refuse an empty range
    }
    check_opencl(session_->enqueue(found, range), "launch kernel ", kernel);
}

void Device::finish() {
    session_->synchronize();
}

const std::string &Device::name() const {
    return session_->name;
}

bool Device::is_cpu() const {
    return (session_->type & CL_DEVICE_TYPE_CPU) != 0;
}

unsigned Device::compute_units() const {
    return session_->compute_units;
}

_cl_device_id *Device::id() const {
    return session_->id;
}

_cl_context *Device::context() const {
    return session_->context;
}

_cl_command_queue *Device::queue() const {
    return session_->queue;
}

_cl_program *Device::program() const {
    return session_->program;
}

} // namespace hetsched::opencl
