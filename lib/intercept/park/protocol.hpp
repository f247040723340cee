// SPDX-License-Identifier: MIT
// What a process and hetsched-park say to each other, in packets on a socket.
//
//     hetsched-park serve-1 DRIVER PID START_TIME       a Reply when ready, and to each Request
//     hetsched-park probe-1 DRIVER CARD (once | again)  one Verdict
//
// The number in a command changes with its packets, since an upgrade replaces the helper under
// programs that are running.
#pragma once

#include "intercept/clock.hpp"

#include <linux/hetsched.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace hetsched::intercept::park {

inline constexpr const char *serve_command = "serve-1";
inline constexpr const char *probe_command = "probe-1";

/// The helper's end of the socket.
inline constexpr int helper_socket = 3;

/// A string in a packet. What does not fit is cut off.
template <std::size_t Size> class PacketText {
  public:
    PacketText() = default;
    PacketText(std::string_view text) { text.copy(bytes_.data(), Size); }

    [[nodiscard]] std::string_view view() const {
        const std::string_view all(bytes_.data(), Size);
        return all.substr(0, all.find('\0'));
    }

  private:
    std::array<char, Size> bytes_{};
};

/// The time since boot, which unlike Clock goes on while the machine is suspended.
Time time_since_boot();

/// Each names a goal, which the helper reaches from whatever state the process is in. So a request
/// can be repeated to a new helper.
enum class Action : std::uint32_t {
    park,
    abandon_park, ///< unlocks the process, unless its memory has already left
    restore,
    measure, ///< the free memory of the first card
};

struct CardNeed {
    PacketText<HETSCHED_IDENTITY_LEN> card; ///< its identity
    std::uint64_t bytes = 0;
};

struct Request {
    Action action = Action::measure;
    std::uint32_t card_count = 0;
    std::uint64_t bytes = 0; ///< to park
    Time patience{};         ///< with the lock
    Time sent{};             ///< from time_since_boot()
    bool resumed = false;    ///< an earlier helper may have left the process in any state
    std::array<CardNeed, 64> cards{};
};

/// The state of the process after a request.
enum class Outcome : std::uint32_t {
    running,
    parked,
    lost,
    unknown,     ///< the driver would not say, or the helper cannot work and has ended
    card_hidden, ///< the same, because of CUDA_VISIBLE_DEVICES
};

struct Reply {
    Outcome outcome = Outcome::unknown;
    hetsched_obstacle obstacle = HETSCHED_OBSTACLE_NONE; ///< why it is not parked
    int error = 0;                                       ///< the first CUresult that was a failure
    bool measured = false;
    std::uint64_t free = 0;
    PacketText<200> why{}; ///< the first thing that went wrong
};

} // namespace hetsched::intercept::park
