// SPDX-License-Identifier: MIT
// The session for an OpenCL accelerator. Making a program from a binary is what reconfigures it,
// and a driver may refuse a second image while any process has a program. So the program lives for
// one grant, and it is left to the driver to skip loading an image that is there already.
#include "devices/fpga_file.hpp"
#include "runtime/fpga/session.hpp"
#include "runtime/opencl/cache.hpp"
#include "runtime/opencl/session.hpp"
#include "runtime/opencl/status.hpp"

#include <cstring>

namespace hetsched::detail {
namespace {

constexpr std::size_t largest_binary = 1U << 30;

class AcceleratorSession final : public FpgaSession {
  public:
    AcceleratorSession(std::string_view unit, cl_device_id id, const fpga::Image &image)
        : FpgaSession(unit, false), id_(id) {
        std::string problem = "it is an OpenCL accelerator, and the task has no binary for one";
        for (const auto &path : image.binaries) {
            if (auto bytes = File(path).read(largest_binary)) {
                binaries_.push_back({path, std::move(*bytes)});
            } else {
                problem = "cannot read " + path + ": " + std::strerror(errno);
            }
        }
        if (binaries_.empty()) {
            throw Error(Errc::no_unit, problem + "; build one with the board's tools");
        }
    }

    opencl::Device *accelerator() override {
        return session_ ? static_cast<opencl::Device *>(session_->device()) : nullptr;
    }

    void synchronize() override {
        if (session_) {
            session_->synchronize();
        }
    }

    void clean_up() noexcept override {
        session_.reset();
        program_.reset();
    }

    void prepare() override {
        clean_up();
        const auto start = std::chrono::steady_clock::now();
        cl_int status = make_program(binaries_.front().bytes);
        while (status == CL_INVALID_BINARY && binaries_.size() > 1) {
            binaries_.erase(binaries_.begin());
            status = make_program(binaries_.front().bytes);
        }
        if (status != CL_SUCCESS) {
            clean_up();
            check_opencl(status, "load " + binaries_.front().path + " into ", name);
        }
        session_.emplace(id_, program_.get());
        note_reconfiguration(start);
    }

  private:
    struct Binary {
        std::string path;
        std::string bytes;
    };

    cl_int make_program(const std::string &binary) {
        const std::size_t size = binary.size();
        const auto *bytes = reinterpret_cast<const unsigned char *>(binary.data());
        cl_int status = CL_INVALID_BINARY;
        program_.reset();
        if (size != 0) {
            program_.reset(cl_.clCreateProgramWithBinary(shared_context(id_), 1, &id_, &size,
                                                         &bytes, nullptr, &status));
        }
        return status != CL_SUCCESS
                   ? status
                   : cl_.clBuildProgram(program_.get(), 1, &id_, "", nullptr, nullptr);
    }

    const OpenCl &cl_ = *opencl_loader();
    cl_device_id id_;
    std::vector<Binary> binaries_;
    std::unique_ptr<_cl_program, cl_int (*)(cl_program)> program_{nullptr, cl_.clReleaseProgram};
    std::optional<OpenClSession> session_;
};

} // namespace

std::unique_ptr<Session> open_accelerator_session(std::string_view unit, cl_device_id device,
                                                  const fpga::Image &image) {
    return std::make_unique<AcceleratorSession>(unit, device, image);
}

} // namespace hetsched::detail
