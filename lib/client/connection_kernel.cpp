// SPDX-License-Identifier: MIT
// The module, through /dev/hetsched.
#include "client/connection_base.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>

#include <cerrno>

namespace hetsched::detail {
namespace {

class KernelConnection final : public ConnectionBase {
  public:
    KernelConnection() : ConnectionBase(HostKind::kernel) {}

    int call(unsigned command, void *arg) override {
        if (inherited()) {
            return -EBADFD;
        }
        if (fd_.superseded()) {
            return -ECONNRESET;
        }
        // Any other file refuses our commands, so only a failure needs a look at the descriptor.
        const int error = ioctl(fd(), command, arg) == 0 ? 0 : -errno;
        return error == 0 || error == -EAGAIN || fd_.intact() ? error : -ECONNRESET;
    }

    int wait(unsigned command, hetsched_wait &arg) override {
        int error = -EINTR;
        while (error == -EINTR) {
            error = call(command, &arg);
        }
        return error;
    }

    int map() override {
        if (!page_) {
            page_ = Mapping(1, PROT_READ, MAP_SHARED, fd());
        }
        if (!page_) {
            return -errno;
        }
        set_pages(page_.at<hetsched_page>(), nullptr);
        return 0;
    }
};

} // namespace

Connected connect_kernel() {
    auto connection = std::make_unique<KernelConnection>();
    const int error =
        connection->open(device_path, [] { return open(device_path, O_RDWR | O_CLOEXEC); });
    if (error == 0) {
        return {std::move(connection), 0, {}};
    }
    if (is_out_of_files(error)) {
        return {nullptr, error, explain(error)};
    }
    const bool absent = error == -ENOENT || error == -ENODEV || error == -ENXIO;
    return {nullptr, error,
            std::string("cannot open ") + device_path + ": " + std::strerror(-error) +
                (absent ? "; load the module with `insmod hetsched.ko`, or unset HETSCHED_HOST "
                          "and start `hetsched-ctl serve`"
                        : "; check its mode, and this process's limits")};
}

} // namespace hetsched::detail
