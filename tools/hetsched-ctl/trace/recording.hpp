// SPDX-License-Identifier: MIT
// A host's events, joined into intervals of holding and waiting.
#pragma once

#include <linux/hetsched.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hetsched::ctl {

/// Who held and who waited for each unit over time. Times are nanoseconds from the start of the
/// recording.
class Recording {
  public:
    struct Task {
        std::string name; ///< printable
        std::int32_t pid = 0;
        std::uint32_t uid = 0;
    };

    struct Interval {
        std::uint64_t task;
        std::uint32_t unit;
        bool holds;           ///< or else waits
        std::size_t slot = 0; ///< for a holder: the first that was free
        std::int64_t start;
        std::int64_t end = 0;
    };

    /// A migration or a revocation.
    struct Instant {
        std::uint64_t task;
        std::uint32_t unit;
        std::uint32_t type;
        std::uint32_t detail;
        std::int64_t time;
    };

    /// For a task that was there at the start.
    void add(const hetsched_task &task);
    void add(const hetsched_event &event, std::int64_t time);

    /// Ends every open interval. Called at the end of the recording, and where events were lost.
    void close(std::int64_t time);

    [[nodiscard]] std::string unit_name(std::uint32_t id) const {
        const auto found = units.find(id);
        return found != units.end() ? found->second : "unit " + std::to_string(id);
    }

    std::map<std::uint32_t, std::string> units;
    std::map<std::uint64_t, Task> tasks;
    std::vector<Interval> intervals; ///< in order of their starts
    std::vector<Instant> instants;

  private:
    void begin(std::uint64_t task, std::uint32_t unit, bool holds, std::int64_t time);
    void end(std::uint64_t task, std::int64_t time);

    std::map<std::uint64_t, std::size_t> open_;               ///< by task: index in `intervals`
    std::map<std::uint32_t, std::vector<bool>> slots_in_use_; ///< by unit
};

/// In the Trace Event Format, which Perfetto opens.
void write_json(const Recording &recording, std::ostream &to);

} // namespace hetsched::ctl
