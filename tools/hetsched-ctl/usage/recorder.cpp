// SPDX-License-Identifier: MIT
// The watcher's duty of recording: it reads the host's totals, stores them, and answers queries.
#include "control/errors.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/usage/database.hpp"
#include "hetsched-ctl/usage/query_server.hpp"
#include "hetsched-ctl/usage/store.hpp"
#include "hetsched-ctl/usage/totals_reader.hpp"
#include "hetsched-ctl/watch/duties.hpp"

#include <fstream>
#include <utility>

namespace hetsched::ctl {
namespace usage {
namespace {

using namespace std::chrono_literals;

constexpr auto between_readings = 1s;
constexpr auto between_writes = 10s;

/// After this long with no use, readings are less frequent.
constexpr auto idle_after = 5s;
constexpr auto between_idle_readings = 2s;

/// A user can make any number of cgroups, and nothing is recorded during their report.
constexpr std::size_t most_sums_of_report = 100'000;
constexpr auto longest_report = 20s;

std::string boot_id() {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id;
}

class Recorder {
  public:
    using Clock = QueryServer::Clock;

    Recorder(const Connect &connect, const std::string &folder, const std::stop_token &stop)
        : connect_(connect), folder_(folder), stop_(stop),
          server_(folder, std::bind_front(&Recorder::answer, this), stop) {}

    void run(const std::function<void()> &release_host) {
        listen();
        read_totals(whole);
        write(); // so that a query finds a database
        while (!stop_.stop_requested()) {
            listen();
            read_totals(active);
            finder_.collect(names_);
            if (Clock::now() >= next_write_ &&
                (backlog_.size() != 0 || !names_.empty() || !write_problem_.empty())) {
                write();
            }
            const bool is_idle = Clock::now() - last_use_ > idle_after;
            server_.serve_until(Clock::now() +
                                (is_idle ? between_idle_readings : between_readings));
        }
        read_totals(whole);
        release_host();
        // The next watcher then knows that any further use came after this.
        backlog_.repeat_latest();
        finder_.collect(names_, 500ms);
        write(4s);
        if (!write_problem_.empty() && backlog_.size() != 0) {
            print_message("stopping with usage that is not recorded: " + write_problem_);
        }
    }

  private:
    enum Extent : std::uint8_t { active, whole };

    void listen() {
        try {
            server_.listen();
            listening_ = true;
        } catch (const std::exception &error) {
            if (std::exchange(listening_, false)) {
                print_message(fmt::format("users cannot ask for their usage: {}", error.what()));
            }
        }
    }

    /// A new connection costs `serve` more than a reading does, but an open one would keep the
    /// module loaded.
    void read_totals(Extent extent) {
        if (kept_host_) {
            try {
                add_totals(reader_.read(*kept_host_, extent == whole));
                return;
            } catch (const std::exception &) {
                kept_host_.reset(); // another may have taken its place
            }
        }
        std::optional<Host> host = connect_();
        if (!host) {
            read_problem_.clear();
            return;
        }
        TotalsReader::List list;
        try {
            if ((host->info().features & HETSCHED_FEATURE_TOTALS) == 0) {
                if (std::exchange(read_problem_, "the host keeps no totals").empty()) {
                    print_message("usage is not recorded, since the host is of an earlier release "
                                  "and keeps no totals; restart it, or load the new module");
                }
                return;
            }
            list = reader_.read(*host, extent == whole);
        } catch (const std::exception &error) {
            read_problem_ = error.what(); // a host that ends or stalls says so itself
            return;
        }
        add_totals(list);
        if (!host->is_kernel()) {
            kept_host_ = std::move(host);
        }
    }

    void add_totals(const TotalsReader::List &list) {
        read_problem_.clear();
        const Moment now = Moment::now();
        for (const std::uint32_t uid : backlog_.add(list.totals, now, list.is_whole)) {
            finder_.ask(uid, now.wall - between_idle_readings);
            last_use_ = Clock::now();
        }
    }

    void store(std::chrono::milliseconds patience) {
        const StateFolder folder = StateFolder::make(folder_);
        const Store store{folder, boot_, patience};
        try {
            store.write(backlog_, names_, wall_time());
        } catch (const DatabaseError &error) {
            if (error.cause != DatabaseError::damaged) {
                throw;
            }
            print_message(fmt::format("{}; it is kept as {}, and a new one is begun", error.what(),
                                      store.set_aside()));
            store.write(backlog_, names_, wall_time());
        }
    }

    void write(std::chrono::milliseconds patience = 1s) {
        bool is_brief = false;
        try {
            store(patience);
            names_.clear();
            write_problem_.clear();
            if (std::exchange(has_complained_, false)) {
                print_message("usage is recorded again, with what was kept meanwhile");
            }
        } catch (const std::exception &error) {
            // A long report holds a lock too, so the first such failure is not worth a message.
            const auto *failure = dynamic_cast<const DatabaseError *>(&error);
            is_brief = std::exchange(write_problem_, error.what()).empty() && failure != nullptr &&
                       failure->cause == DatabaseError::locked;
            if (!is_brief && !std::exchange(has_complained_, true)) {
                print_message(fmt::format("usage is kept in memory for now, and scheduling goes "
                                          "on: {}",
                                          error.what()));
            }
        }
        next_write_ = Clock::now() + (is_brief ? 3s : between_writes);
    }

    /// Whoever may see everyone's records can read the database, so these are only the asker's.
    Answer answer(const Request &request, std::uint32_t uid) {
        read_totals(whole);
        finder_.collect(names_);
        write(); // even with nothing new, to replace a database that is missing or damaged
        Answer result{.warning = !write_problem_.empty() ? write_problem_ : read_problem_};
        Query query = query_of(request);
        if (request.wants_rows != 0 && query.uid.value_or(uid) == uid) {
            query.uid = uid;
            const auto deadline = Clock::now() + longest_report;
            result.rows = read_report(StateFolder(folder_), query, 1s, [&](std::size_t sums) {
                if (stop_.stop_requested()) {
                    fail("the watcher is stopping; try again");
                }
                if (sums > most_sums_of_report || Clock::now() > deadline) {
                    fail("the report is too large for the watcher; ask for a shorter period, or "
                         "run this as root");
                }
            });
        }
        return result;
    }

    const Connect &connect_;
    const std::string folder_;
    const std::stop_token stop_;
    const std::string boot_ = boot_id();
    QueryServer server_;
    std::optional<Host> kept_host_;
    TotalsReader reader_;
    Backlog backlog_;
    NameFinder finder_;
    UserNames names_; ///< not stored yet
    Clock::time_point last_use_ = Clock::now();
    Clock::time_point next_write_;
    std::string read_problem_;
    std::string write_problem_;
    bool listening_ = true;
    bool has_complained_ = false; ///< of the present write_problem_
};

} // namespace
} // namespace usage

void record_usage(const Connect &connect, const std::string &folder,
                  const std::function<void()> &release_host, const std::stop_token &stop) {
    usage::Recorder(connect, folder, stop).run(release_host);
}

} // namespace hetsched::ctl
