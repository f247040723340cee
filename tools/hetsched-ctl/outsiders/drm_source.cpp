// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/drm_source.hpp"

#include "control/proc.hpp"
#include "intercept/environment.hpp"

#include <sys/inotify.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

/// ROCm's own queues show no time. A client with less memory than this has only listed the devices.
constexpr std::uint64_t least_working_set = 64 << 20;

struct ClientInfo {
    std::string identity;
    std::string id;
    DrmSource::Engines engines;
    std::map<std::string, std::uint64_t> bytes; ///< by region of the device's own memory
};

ClientInfo read_client(const std::string &path) {
    ClientInfo client;
    std::ifstream lines(path);
    for (std::string line; std::getline(lines, line);) {
        const std::string key = line.substr(0, line.find(':'));
        std::string word;
        std::string unit;
        std::istringstream(line.substr(std::min(key.size() + 1, line.size()))) >> word >> unit;
        const std::uint64_t number = std::strtoull(word.c_str(), nullptr, 10);
        std::string name;
        const auto is = [&](std::string_view prefix) {
            return key.starts_with(prefix) && (name = key.substr(prefix.size()), true);
        };
        if (key == "drm-pdev") {
            client.identity = "pci:" + word;
        } else if (key == "drm-client-id") {
            client.id = word;
        } else if (is("drm-engine-capacity-")) {
            client.engines[name].capacity = std::max<std::uint64_t>(number, 1);
        } else if (is("drm-total-cycles-")) {
            client.engines[name].total_cycles = number;
        } else if (is("drm-engine-") || (is("drm-cycles-") && client.engines[name].busy == 0)) {
            client.engines[name].busy = number;
        } else if ((is("drm-resident-") || is("drm-memory-")) &&
                   (name.starts_with("vram") || name.starts_with("local"))) {
            client.bytes[name] = number << (unit == "KiB" ? 10 : unit == "MiB" ? 20 : 0);
        }
    }
    return client;
}

/// The use of the busiest engine that runs kernels. A counter may fall for a while, so `engines` is
/// raised to what it was before.
double busiest_engine(const DrmSource::Engines &before, DrmSource::Engines &engines, Time window) {
    double most = 0;
    for (const char *name : {"compute", "gfx", "render", "ccs", "rcs"}) {
        if (const auto found = engines.find(name); found != engines.end()) {
            DrmSource::Engine &engine = found->second;
            const auto last = before.contains(name) ? before.at(name) : DrmSource::Engine{};
            engine.busy = std::max(engine.busy, last.busy);
            const std::uint64_t whole =
                engine.total_cycles != 0 ? engine.total_cycles - last.total_cycles : window.count();
            if (whole != 0) {
                most = std::max(most, static_cast<double>(engine.busy - last.busy) /
                                          static_cast<double>(whole * engine.capacity));
            }
        }
    }
    return std::min(most, 1.0);
}

/// Calls `visit` for each entry. A process may end meanwhile, which is no error.
template <typename Visit> void for_each_entry(const fs::path &folder, Visit visit) {
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone); entry != fs::directory_iterator();
         entry.increment(gone)) {
        visit(entry->path());
    }
}

/// The OpenCL layer gives a process a task before it computes, so until then it can only draw.
bool may_compute_unscheduled(const fs::path &process) {
    return has_mapped(process, {"/libamdhip64", "/libze_intel_gpu"}) ||
           (has_mapped(process,
                       {"/libamdocl", "/libigdrcl", "/libMesaOpenCL", "/libRusticlOpenCL"}) &&
            !has_mapped(process, {intercept::attached_mark}));
}

std::uint64_t start_time(const fs::path &process) {
    constexpr int start_time_field = 22;
    std::string stat;
    std::getline(std::ifstream(process / "stat"), stat, '\0');
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    std::string field;
    for (int number = 3; number <= start_time_field; ++number) {
        fields >> field;
    }
    return std::strtoull(field.c_str(), nullptr, 10);
}

} // namespace

/// Also true when the folder of devices is new.
bool DrmSource::was_opened() {
    if (!inotify_) {
        inotify_ = Fd(inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    }
    const int watch = inotify_add_watch(inotify_.get(), (root_ + "/dev/dri").c_str(), IN_OPEN);
    bool opened = std::exchange(watch_, watch) != watch;
    for (std::array<char, 4096> events; read(inotify_.get(), events.data(), events.size()) > 0;) {
        opened = true;
    }
    return opened;
}

void DrmSource::search(Clock::time_point now) {
    const Clock::time_point began = Clock::now();
    std::multimap<std::uint64_t, Holder> by_age;
    for_each_entry(root_ + "/proc", [&](const fs::path &process) {
        Holder holder{std::atoi(process.filename().c_str())};
        if (holder.pid > 0) {
            for_each_entry(process / "fd", [&](const fs::path &file) {
                if (std::error_code gone;
                    fs::read_symlink(file, gone).parent_path() == "/dev/dri") {
                    holder.files.push_back(process / "fdinfo" / file.filename());
                }
            });
        }
        if (!holder.files.empty() && may_compute_unscheduled(process)) {
            by_age.emplace(start_time(process), std::move(holder));
        }
    });
    holders_.clear();
    for (auto &[started, holder] : by_age) {
        holders_.push_back(std::move(holder));
    }
    // At most 1% of a core while devices are being opened, and otherwise 0.02%.
    const Time cost = Clock::now() - began;
    may_search_ = now + 100 * cost;
    must_search_ = now + std::max<Time>(5000 * cost, 30s);
}

Samples DrmSource::sample(const std::vector<std::string> &identities, Clock::time_point now) {
    if (identities.empty() || access((root_ + "/dev/dri").c_str(), F_OK) != 0) {
        holders_.clear();
        clients_.clear();
        must_search_ = {};
        return {};
    }
    // The event comes before the descriptor shows in /proc, so one search may be too early. And a
    // container's own device nodes give no event.
    searches_left_ = was_opened() ? 2 : searches_left_;
    if (now >= (searches_left_ > 0 ? may_search_ : must_search_)) {
        searches_left_ = std::max(searches_left_ - 1, 0);
        search(now);
    }

    const Time window = now - std::exchange(sampled_, now);
    const auto before = std::exchange(clients_, {});
    Samples samples;
    for (const auto &[pid, files] : holders_) {
        for (const std::string &file : files) {
            ClientInfo client = read_client(file);
            // A descriptor that is shared counts once, for the oldest process that has it.
            const std::pair key(client.identity, client.id);
            if (std::ranges::count(identities, client.identity) == 0 || clients_.contains(key)) {
                continue;
            }
            Sample &sample =
                samples.try_emplace(client.identity, Sample{.window = window, .has_our_pids = true})
                    .first->second;
            if (sample.users.empty() || sample.users.back().pid != pid) {
                sample.users.push_back({pid, 0});
            }
            DeviceUser &user = sample.users.back();
            for (const auto &[region, bytes] : client.bytes) {
                user.bytes = user.bytes.value_or(0) + bytes;
            }
            if (!client.engines.empty() || user.bytes < least_working_set) {
                const auto last = before.find(key);
                const double busy =
                    last != before.end() ? busiest_engine(last->second, client.engines, window) : 0;
                user.busy = std::min(user.busy.value_or(0) + busy, 1.0);
            }
            clients_[key] = std::move(client.engines);
        }
    }
    return samples;
}

} // namespace hetsched::ctl::outsiders
