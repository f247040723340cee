// SPDX-License-Identifier: MIT
// The interface through which all of user space talks to a host.
#pragma once

#include "base/abi.hpp"

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace hetsched::detail {

inline constexpr const char *device_path = "/dev/hetsched";
inline constexpr const char *system_socket = "/run/hetsched.sock";
/// Its second name, in a folder that a container can mount: a mounted socket would not outlast a
/// restart of the host.
inline constexpr const char *system_socket_link = "/run/hetsched/socket";

/// For how long `serve` may be silent before it counts as stalled. With the time that it takes to
/// see a silence begin, a task notices a stall within 2 s.
inline constexpr std::chrono::milliseconds task_patience{1400};

enum class HostKind { kernel, serve, embedded };

/// An open file of /dev/hetsched, or a connection to a user-space host: at most one task.
/// Not thread-safe. A forked child finds it closed. The destructor ends the task.
class Connection {
  public:
    Connection(const Connection &) = delete;
    Connection &operator=(const Connection &) = delete;
    virtual ~Connection() = default;

    /// Makes a request, as ioctl() does. Returns 0, or a negative errno: the ABI's, -ECONNRESET if
    /// the host has gone or the program has closed the descriptor, or -ETIME if the host has
    /// stalled. After those two the connection is of no more use. A call that blocks does not
    /// notice a stall.
    virtual int call(unsigned command, void *arg) = 0;

    /// Makes a call that may block. It keeps waiting through signals, but not for a stalled host.
    virtual int wait(unsigned command, hetsched_wait &arg) = 0;

    /// Waits for up to `limit`, or a signal. True if a call that gave EAGAIN is worth repeating.
    virtual bool poll(std::chrono::nanoseconds limit) = 0;

    /// Maps the task's page, after HETSCHED_SETUP. Until then attention() is true.
    virtual int map() = 0;

    [[nodiscard]] virtual int fd() const = 0;

    /// True in a forked child, where every call gives -EBADFD.
    [[nodiscard]] virtual bool inherited() const = 0;

    [[nodiscard]] HostKind kind() const { return kind_; }

    /// Whether the host wants a HETSCHED_CHECKPOINT, or has died. Makes no system call.
    [[nodiscard]] bool attention() const {
        return (__atomic_load_n(&shown_->attention, __ATOMIC_RELAXED) |
                (__atomic_load_n(liveness_, __ATOMIC_RELAXED) & host_died)) != 0;
    }

    /// The page's HETSCHED_SHARING_* flags; zero until map(). Makes no system call.
    [[nodiscard]] std::uint32_t sharing() const {
        return __atomic_load_n(&shown_->sharing, __ATOMIC_RELAXED);
    }

    /// The host's heartbeat (see wire.hpp), or zero. Makes no system call.
    [[nodiscard]] virtual std::uint32_t heartbeat() const { return 0; }

    /// Whether wait() would notice a stall while it blocks. If not, use poll().
    [[nodiscard]] bool can_block() const { return kind_ != HostKind::serve || heartbeat() != 0; }

    /// Reads a whole list; `what` is the enum hetsched_list_what that has records of type T.
    template <typename T>
    int list(unsigned what, std::vector<T> &records, std::uint64_t cursor = 0) {
        constexpr std::size_t page = HETSCHED_MAX_LIST / sizeof(T);
        const std::unique_ptr<T[]> buffer(new T[page]);
        auto arg = sized<hetsched_list>();
        arg.what = what;
        arg.cursor = cursor;
        arg.record_size = sizeof(T);
        arg.records = reinterpret_cast<std::uintptr_t>(buffer.get());
        records.clear();
        do {
            arg.count = page;
            if (const int error = call(HETSCHED_LIST, &arg)) {
                return error;
            }
            records.insert(records.end(), buffer.get(), buffer.get() + arg.count);
        } while (arg.cursor != 0);
        return 0;
    }

  protected:
    explicit Connection(HostKind kind) : kind_(kind) {}

    /// Tells attention() what to read. With a null `page`, it is always true. A null
    /// `liveness` is for a host that cannot die.
    void set_pages(const hetsched_page *page, const std::uint32_t *liveness) {
        shown_ = page != nullptr ? page : &unmapped;
        liveness_ = liveness != nullptr ? liveness : &unmapped.attention;
    }

  private:
    static constexpr std::uint32_t host_died = 0x40000000; // FUTEX_OWNER_DIED
    static constexpr hetsched_page unmapped{.attention = 1, .pad = 0, .sharing = 0};

    HostKind kind_;
    const hetsched_page *shown_ = &unmapped;
    const std::uint32_t *liveness_ = &unmapped.attention;
};

/// A connection, or why there is none.
struct Connected {
    std::unique_ptr<Connection> connection;
    int error = 0;       ///< a negative errno
    std::string problem; ///< the cause and the remedy
};

/// Whether a host may be running, but there is no descriptor to reach it with.
inline bool is_out_of_files(int error) {
    return error == -EMFILE || error == -ENFILE;
}

Connected connect_kernel();
/// Gives -ETIME at once from when a call to that host has timed out until it answers again.
Connected connect_socket(const std::string &path,
                         std::chrono::milliseconds patience = task_patience);

/// Tries both of its names. Gives -ENOENT if nothing answers at either.
Connected connect_system_socket(std::chrono::milliseconds patience = task_patience);

/// Connects to a host inside this process, through a socket pair. `give_host_end` takes over the
/// other descriptor.
Connected connect_pair(const std::function<void(int)> &give_host_end);

/// HETSCHED_HOST, or empty.
std::string_view host_setting();

/// Where a host's clients leave things for each other: the folder of the socket that HETSCHED_HOST
/// names, or else the one that containers mount. It need not exist.
std::string host_folder();

/// Connects to the host that HETSCHED_HOST names, or else to the module, or else to the system
/// socket. Never starts a host inside the process: with HETSCHED_HOST=embedded, it fails.
Connected connect_shared(std::chrono::milliseconds patience = task_patience);

} // namespace hetsched::detail
