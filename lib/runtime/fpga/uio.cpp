// SPDX-License-Identifier: MIT
// A real board: its registers through UIO, and its images through the administrator's loader.
#include "devices/fpga_file.hpp"
#include "runtime/fpga/board.hpp"
#include "runtime/fpga/load_command.hpp"

#include <hetsched/error.hpp>

#include <endian.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstring>
#include <thread>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t largest_window = 1U << 30;

class UioBoard final : public Board {
  public:
    UioBoard(const BoardConfig &config, const std::string &image)
        : config_(config), image_(image), file_(expand(config.images, image)) {
        struct stat status {};
        if (stat(file_.c_str(), &status) != 0) {
            unreachable("there is no image " + file_, "ask the administrator to install it");
        }
        // The device may appear only with an image's device-tree overlay.
        if (faccessat(AT_FDCWD, config.device.c_str(), R_OK | W_OK, AT_EACCESS) != 0 &&
            errno != ENOENT) {
            unreachable("cannot open " + config.device, "join the group that owns it");
        }
        if (faccessat(AT_FDCWD, config.loader[0].c_str(), X_OK, AT_EACCESS) != 0) {
            unreachable("cannot run the loader " + config.loader[0],
                        "ask the administrator for the right to");
        }
    }
    ~UioBoard() override { unmap(); }

    [[nodiscard]] const std::string &image_file() const override { return file_; }

    void reconfigure(int lock) override {
        std::vector<std::string> words;
        words.reserve(config_.loader.size());
        for (const auto &word : config_.loader) {
            words.push_back(expand(word, image_, file_));
        }
        run_load_command(words, config_.timeout, lock);
    }

    void attach() override {
        unmap();
        const File device(config_.device, O_RDWR | O_SYNC);
        if (!device) {
            fail(std::strerror(errno));
        }
        const UioExtent extent = extent_of(device);
        const std::uint64_t size =
            config_.size != 0 ? config_.size : std::min(extent.size, largest_window);
        if (size < 4 || size > extent.size || extent.offset % 4 != 0) {
            fail("it has " + std::to_string(extent.size) + " bytes at offset " +
                 std::to_string(extent.offset));
        }
        // UIO selects a map by the offset, in pages.
        void *pages = mmap(nullptr, extent.offset + size, PROT_READ | PROT_WRITE, MAP_SHARED,
                           device.fd.get(), static_cast<off_t>(config_.map * page_size()));
        if (pages == MAP_FAILED) {
            fail(std::strerror(errno));
        }
        pages_ = pages;
        mapped_ = extent.offset + size;
        madvise(pages_, mapped_, MADV_DONTFORK);
        registers_ = static_cast<std::uint32_t *>(pages_) + extent.offset / 4;
        size_ = size;
    }

    void detach() noexcept override { unmap(); }
    [[nodiscard]] std::uint32_t size() const override { return size_; }

    std::uint32_t read(std::uint32_t offset) override {
        const std::uint32_t value = registers_[offset / 4];
        memory_barrier();
        return le32toh(value);
    }

    void write(std::uint32_t offset, std::uint32_t value) override {
        memory_barrier();
        registers_[offset / 4] = htole32(value);
    }

    /// Spins at first, and later sleeps for a small fraction of the time waited.
    void pause(std::chrono::nanoseconds waited) override {
        if (waited > 100us) {
            std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 64, 1ms));
        }
    }

  private:
    /// TSan refuses to compile std::atomic_thread_fence.
    static void memory_barrier() { __sync_synchronize(); }

    [[noreturn]] static void unreachable(const std::string &problem, const char *remedy) {
        throw Error(Errc::no_unit, problem + ": " + std::strerror(errno) + "; " + remedy);
    }

    [[noreturn]] void fail(const std::string &cause) const {
        throw Error(Errc::device, "cannot map " + config_.device + ": " + cause +
                                      "; check the device, map and size of " + config_.name +
                                      " in fpga.conf");
    }

    /// A PCI BAR's `resourceN` in sysfs is a regular file, with one map.
    [[nodiscard]] UioExtent extent_of(const File &device) const {
        if (!S_ISCHR(device.status.st_mode)) {
            return {0, config_.map == 0 ? static_cast<std::uint64_t>(device.status.st_size) : 0};
        }
        return uio_extent("/sys/dev/char/" + std::to_string(major(device.status.st_rdev)) + ':' +
                              std::to_string(minor(device.status.st_rdev)),
                          config_.map);
    }

    void unmap() noexcept {
        if (pages_ != nullptr) {
            munmap(std::exchange(pages_, nullptr), mapped_);
        }
        size_ = 0;
    }

    const BoardConfig config_;
    const std::string image_;
    const std::string file_;
    void *pages_ = nullptr;
    std::size_t mapped_ = 0;
    volatile std::uint32_t *registers_ = nullptr;
    std::uint32_t size_ = 0;
};

} // namespace

UioExtent uio_extent(const std::string &folder, unsigned map) {
    const auto attribute = [&](const char *name) -> std::uint64_t {
        const std::string path = folder + "/maps/map" + std::to_string(map) + '/' + name;
        const auto text = File(path).read(64);
        if (!text) {
            throw Error(Errc::device, "cannot read " + path + ": " + std::strerror(errno) +
                                          "; in fpga.conf, give a UIO device and one of its maps");
        }
        return std::strtoull(text->c_str(), nullptr, 0);
    };
    // Drivers that give an offset count it in the size, which is that of the whole pages.
    const std::uint64_t size = attribute("size");
    const std::uint64_t offset = std::min(attribute("offset"), size);
    return {offset, size - offset};
}

std::unique_ptr<Board> open_uio_board(const BoardConfig &config, const std::string &image) {
    return std::make_unique<UioBoard>(config, image);
}

} // namespace hetsched::detail
