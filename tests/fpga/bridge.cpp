// SPDX-License-Identifier: MIT
// A mapped file cannot report each access, as a bus does. But the cores act only on a new run
// number, and keep inputs and outputs in separate registers, so it is enough to copy those at the
// right times.
#include "fpga/bridge.hpp"

#include "devices/fpga_file.hpp"
#include "examples/scan_core.hpp"
#include "runtime/fpga/model_abi.hpp"

#include <dlfcn.h>

#include <atomic>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using examples::ScanCore;

constexpr std::uint32_t bridge_window_size = 4096;
constexpr std::uint32_t first_input = 0x20;

class Bridge {
  public:
    explicit Bridge(const support::TempDir &dir)
        : request_(dir.file("request")), window_(1, PROT_READ | PROT_WRITE, MAP_SHARED,
                                                 detail::File(dir.file("uio"), O_RDWR).fd.get()) {}

    [[noreturn]] void serve() {
        for (;;) {
            if (access(request_.c_str(), F_OK) == 0) {
                reconfigure(support::read_file(request_));
                unlink(request_.c_str());
            }
            if (model_ == nullptr || !advance()) {
                std::this_thread::sleep_for(100us);
            }
        }
    }

  private:
    std::atomic_ref<std::uint32_t> shared(std::uint32_t offset) {
        return std::atomic_ref(*window_.at<std::uint32_t>(offset));
    }

    std::uint32_t read(std::uint32_t offset) {
        std::uint32_t value = 0;
        model_->read(core_, offset, &value);
        return value;
    }

    void reconfigure(const std::string &image) {
        const auto path = support::program("../lib/hetsched/fpga/" + image + ".so");
        if (model_ != nullptr) {
            model_->destroy(core_);
        }
        model_ = static_cast<const detail::Model *>(
            dlsym(dlopen(path.c_str(), RTLD_NOW), detail::Model::symbol));
        core_ = model_->create();
        for (std::uint32_t offset = 0; offset < bridge_window_size; offset += 4) {
            shared(offset) = read(offset);
        }
    }

    /// Returns whether the core is busy.
    bool advance() {
        const std::uint32_t run_number = shared(ScanCore::start);
        if (run_number != read(ScanCore::start)) {
            for (std::uint32_t offset = first_input; offset < bridge_window_size; offset += 4) {
                model_->write(core_, offset, shared(offset));
            }
            model_->write(core_, ScanCore::count, shared(ScanCore::count));
            model_->write(core_, ScanCore::start, run_number);
        }
        model_->write(core_, ScanCore::stop, shared(ScanCore::stop));
        const std::uint32_t done = read(ScanCore::done);
        shared(ScanCore::passed) = read(ScanCore::passed);
        shared(ScanCore::hit) = read(ScanCore::hit);
        shared(ScanCore::done) = done;
        model_->run(core_, done != run_number ? 512 : 0);
        return done != run_number;
    }

    const std::string request_;
    const Mapping window_;
    const detail::Model *model_ = nullptr;
    void *core_ = nullptr;
};

} // namespace

void write_script(const support::TempDir &dir, const std::string &name, const std::string &body) {
    support::write_file(dir.file(name), "#!/bin/sh\ncd '" + dir.path() + "'\n" + body + '\n');
    chmod(dir.file(name).c_str(), 0755);
}

support::Process start_board(const support::TempDir &dir) {
    support::write_file(dir.file("uio"), std::string(bridge_window_size, '\xff'));
    for (const std::string image : {"md5", "factor"}) {
        support::write_file(dir.file(image + ".bit"), image);
    }
    write_script(dir, "load",
                 "basename \"$1\" >>loads; cp \"$1\" next; mv next request\n"
                 "while [ -e request ]; do sleep 0.005; done");
    return support::Process::fork([&]() -> int { Bridge(dir).serve(); });
}

std::string board_section(const support::TempDir &dir, const std::string &loader) {
    return "[test-board]\ndevice = " + dir.file("uio") + "\nimages = " + dir.file("{name}.bit") +
           "\nloader = " + dir.file(loader) + " {file} {name}\nrecord = " + dir.file("record") +
           '\n';
}

} // namespace hetsched::test
