// SPDX-License-Identifier: MIT
// The simulated FPGA. Each run has a copy of the core, which it clocks in its own thread; since
// state is saved before every yield, no task can tell that from one shared core.
#include "runtime/fpga/board.hpp"
#include "runtime/fpga/model_abi.hpp"

#include <hetsched/error.hpp>

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <thread>

namespace hetsched::detail {
namespace {

constexpr std::uint32_t clocks_between_polls = 64;

/// The folder of libhetsched, or of the program that this code is linked into.
std::string own_folder() {
    Dl_info info{};
    link_map *object = nullptr;
    dladdr1(&clocks_between_polls, &info, reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP);
    const bool in_library = object != nullptr && *object->l_name != '\0';
    char resolved[PATH_MAX];
    const std::string path =
        realpath(in_library ? object->l_name : "/proc/self/exe", resolved) != nullptr ? resolved
                                                                                      : "/";
    return path.substr(0, path.rfind('/')) + (in_library ? "" : "/../lib");
}

std::string find_image(const BoardConfig &config, const std::string &image) {
    const std::string configured = expand(config.images, image);
    const std::string built_in = own_folder() + "/hetsched/fpga/" + image + ".so";
    for (const auto &path : {configured, built_in}) {
        if (access(path.c_str(), F_OK) == 0) {
            return path;
        }
    }
    throw Error(Errc::no_unit, "there is no image " +
                                   (configured.empty() ? "" : configured + " or ") + built_in +
                                   "; `make` builds those of fpga/rtl if Verilator is installed");
}

const Model &load_model(const std::string &path) {
    // Never closed: Verilator's run-time code has thread-local objects.
    void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    const void *model = library != nullptr ? dlsym(library, Model::symbol) : nullptr;
    if (model == nullptr) {
        throw Error(Errc::no_unit, std::string("cannot load ") + dlerror() + "; build it again");
    }
    return *static_cast<const Model *>(model);
}

class Simulator final : public Board {
  public:
    Simulator(const BoardConfig &config, const std::string &image)
        : delay_(config.reconfigure), file_(find_image(config, image)), model_(load_model(file_)),
          core_(model_.create(), model_.destroy) {}

    [[nodiscard]] const std::string &image_file() const override { return file_; }

    void reconfigure(int /*lock*/) override {
        const auto end = std::chrono::steady_clock::now() + delay_;
        core_.reset(model_.create());
        std::this_thread::sleep_until(end);
    }

    void attach() override { size_ = model_.window_size; }
    void detach() noexcept override { size_ = 0; }
    [[nodiscard]] std::uint32_t size() const override { return size_; }

    std::uint32_t read(std::uint32_t offset) override {
        std::uint32_t value = 0;
        check(model_.read(core_.get(), offset, &value), offset);
        return value;
    }

    void write(std::uint32_t offset, std::uint32_t value) override {
        check(model_.write(core_.get(), offset, value), offset);
    }

    void pause(std::chrono::nanoseconds /*waited*/) override {
        model_.run(core_.get(), clocks_between_polls);
    }

  private:
    void check(bool succeeded, std::uint32_t offset) const {
        if (!succeeded) {
            throw Error(Errc::device, file_ + " gave a bus error at offset " +
                                          std::to_string(offset) + "; check its register map");
        }
    }

    const std::chrono::nanoseconds delay_;
    const std::string file_;
    const Model &model_;
    std::unique_ptr<void, void (*)(void *)> core_;
    std::uint32_t size_ = 0;
};

} // namespace

std::unique_ptr<Board> open_simulator(const BoardConfig &config, const std::string &image) {
    return std::make_unique<Simulator>(config, image);
}

} // namespace hetsched::detail
