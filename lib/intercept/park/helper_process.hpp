// SPDX-License-Identifier: MIT
// Starts hetsched-park from inside someone else's program, and exchanges packets with it.
#pragma once

#include "base/fork.hpp"
#include "intercept/clock.hpp"
#include "intercept/park/process_id.hpp"

#include <span>
#include <string>
#include <vector>

namespace hetsched::intercept::park {

/// The program's environment, less what would load its tools into the helper.
std::vector<std::string> helper_environment();

/// One run of the helper. It is in a session of its own, and is our child only if this process
/// adopts orphans, as the first of a container does. It ends by itself once the socket is closed.
class HelperProcess {
  public:
    enum class Received { packet, nothing_yet, ended };

    /// Ends the last one first. It runs no fork handler, copies no page table and raises no
    /// SIGCHLD. Returns 0 or a negative errno: -EPERM in a setuid or setcap program.
    int start(const std::vector<std::string> &command, const std::vector<std::string> &environment);

    /// Kills it, and waits briefly for it to go.
    void end();

    /// Whether it has been started, has not ended, and the program has left our socket open.
    [[nodiscard]] bool connected() const;

    template <typename Packet> bool send(const Packet &packet) {
        return send_bytes(std::as_bytes(std::span(&packet, 1)));
    }

    /// Does not wait.
    template <typename Packet> Received try_receive(Packet &packet) {
        return receive_bytes(std::as_writable_bytes(std::span(&packet, 1)));
    }

    /// Continues the helper if it is stopped. Time for which we are stopped ourselves does not
    /// count towards `limit`.
    template <typename Packet> Received receive(Packet &packet, Time limit) {
        wait_for_packet(limit);
        return try_receive(packet);
    }

  private:
    bool send_bytes(std::span<const std::byte> packet);
    Received receive_bytes(std::span<std::byte> packet);
    void wait_for_packet(Time limit);

    detail::PrivateFd socket_;
    ProcessId process_;
};

} // namespace hetsched::intercept::park
