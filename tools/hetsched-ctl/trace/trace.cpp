// SPDX-License-Identifier: MIT
// hetsched-ctl trace
#include "control/command.hpp"
#include "control/format.hpp"
#include "control/host.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/trace/recording.hpp"

#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto event_poll_interval = 5ms;
constexpr std::size_t most_intervals = 5'000'000;

volatile std::sig_atomic_t interrupted = 0;

/// Reads the host's event log into a Recording.
class Recorder {
  public:
    explicit Recorder(Host &host) : host_(host) {
        // The list of tasks is the starting state only if no event happened while it was read, so
        // try a few times for a quiet moment.
        std::vector<hetsched_task> tasks;
        skip_events();
        for (int attempt = 0; attempt == 0 || (attempt < 10 && skip_events()); ++attempt) {
            start_ = Clock::now();
            tasks = host_.tasks();
        }
        for (const hetsched_task &task : tasks) {
            recording.add(task);
        }
        read_unit_names();
    }

    void poll() {
        for (const hetsched_event &event : host_.events(next_)) {
            // This process may be in another time namespace than the host, so find the start on the
            // host's clock from the event's age.
            if (!origin_) {
                origin_ = event.time_ns + event.ago_ns - elapsed().count();
            }
            if (event.seq != next_) {
                lost += event.seq - next_;
                recording.close(latest_);
            }
            if (!recording.units.contains(event.unit)) {
                read_unit_names();
                recording.units.try_emplace(event.unit, recording.unit_name(event.unit));
            }
            latest_ = std::max(static_cast<std::int64_t>(event.time_ns - *origin_), latest_);
            recording.add(event, latest_);
            next_ = event.seq + 1;
        }
    }

    [[nodiscard]] std::chrono::nanoseconds elapsed() const { return Clock::now() - start_; }

    Recording recording;
    std::uint64_t lost = 0;

  private:
    /// Returns true if there were events to skip.
    bool skip_events() {
        const auto events = host_.events(next_);
        next_ = events.empty() ? next_ : events.back().seq + 1;
        return !events.empty();
    }

    void read_unit_names() {
        for (const hetsched_unit &unit : host_.units()) {
            recording.units[unit.id] = detail::text(unit.name);
        }
    }

    Host &host_;
    Clock::time_point start_;
    std::uint64_t next_ = 1;
    std::optional<std::uint64_t> origin_; ///< the start, on the host's clock
    std::int64_t latest_ = 0;
};

void trace(const Arguments &arguments) {
    const auto parse = [](const std::string &option, const std::string &value) {
        return std::chrono::nanoseconds(parse_duration(option, value, 1ms, 24h));
    };
    const auto length = arguments.parsed("--time", parse).value_or(std::chrono::nanoseconds::max());
    const std::string path = arguments.has("FILE") ? arguments.at("FILE") : "hetsched-trace.json";

    Host host;
    // A missing plugin or an unwritable file is reported now, and not after the recording.
    const RecordingWriter write_recording = path.ends_with(".svg") ? load_svg_writer() : write_json;
    if (!std::ofstream(path, std::ios::app)) {
        fail_usage("cannot write {}: {}; name another file", quote(path), std::strerror(errno));
    }
    for (const int number : {SIGINT, SIGTERM}) {
        std::signal(number, [](int) { interrupted = 1; });
    }
    Recorder recorder(host);
    Recording &recording = recorder.recording;
    print_message("recording; Ctrl-C ends it");
    try {
        do {
            std::this_thread::sleep_for(event_poll_interval);
            recorder.poll();
        } while (interrupted == 0 && recorder.elapsed() < length &&
                 recording.intervals.size() < most_intervals);
        recorder.poll();
    } catch (const std::runtime_error &error) {
        print_message(fmt::format("the recording ends early: {}", error.what()));
    }
    const std::int64_t recorded = recorder.elapsed().count();
    recording.close(recorded);

    std::ofstream file(path);
    write_recording(recording, file);
    if (!file.flush()) {
        fail("cannot write {}: {}; name another file", quote(path), std::strerror(errno));
    }
    if (recorder.lost != 0) {
        print_message(
            fmt::format("{} came too fast, and left gaps", counted(recorder.lost, "event")));
    }
    print_message(fmt::format("wrote {} of {} to {}", duration_text(recorded),
                              counted(recording.tasks.size(), "task"), printable(path)));
}

} // namespace

Command trace_command() {
    return {"trace",
            "Record who ran and waited, for Perfetto or as SVG",
            {{"FILE", "", "Default hetsched-trace.json; NAME.svg is a picture"},
             {"--time", "TIME", "How long to record (default: until Ctrl-C)"}},
            trace};
}

} // namespace hetsched::ctl
