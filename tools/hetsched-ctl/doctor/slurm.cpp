// SPDX-License-Identifier: MIT
#include "hetsched-ctl/doctor/slurm.hpp"

#include "base/abi.hpp"
#include "serve/process.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

namespace hetsched::ctl {
namespace {

namespace fs = std::filesystem;

/// As packaging/slurm/prolog searches.
constexpr int deepest_scope = 6;

/// Cgroups come and go meanwhile, so an error only ends the list.
std::vector<fs::path> entries_of(const fs::path &folder) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator next(folder, error); !error && next != end(next);
         next.increment(error)) {
        entries.push_back(next->path());
    }
    std::ranges::sort(entries);
    return entries;
}

bool is_folder(const fs::path &path) {
    std::error_code error;
    return is_directory(symlink_status(path, error));
}

bool is_empty_cgroup(const fs::path &cgroup) {
    return serve::read_file(cgroup / "cgroup.events").starts_with("populated 0");
}

/// Every child of Slurm's scope is a job, whatever its name, except those for its daemons.
void find_jobs(const fs::path &cgroup, int depth, std::vector<fs::path> &jobs) {
    const std::string name = cgroup.filename();
    const bool holds_jobs = name.ends_with("slurmstepd.scope") || name == "slurm-jobs";
    for (const fs::path &child : entries_of(cgroup)) {
        if (holds_jobs && is_folder(child) && child.filename() != "system" &&
            child.filename() != "slurmd") {
            jobs.push_back(child);
        } else if (!holds_jobs && depth < deepest_scope && is_folder(child)) {
            find_jobs(child, depth + 1, jobs);
        }
    }
}

bool has_weight(const Rules &rules, const std::string &cgroup) {
    return std::ranges::any_of(rules.all(), [&](const hetsched_rule &rule) {
        return rule.setting == HETSCHED_SETTING_WEIGHT && detail::text(rule.path) == cgroup;
    });
}

/// Slurm's step for ssh sessions tells the plugin nothing.
bool has_step_running(const fs::path &job) {
    return std::ranges::any_of(entries_of(job), [](const fs::path &step) {
        return step.filename().string().starts_with("step_") && step.filename() != "step_extern" &&
               serve::read_file(step / "cgroup.events").starts_with("populated 1");
    });
}

} // namespace

std::vector<std::string> slurm_problems(const Rules &rules) {
    std::vector<std::string> problems;
    std::string unreported; // the records that are still as the prolog wrote them
    const char *runtime = std::getenv("HETSCHED_RUNTIME_DIR");
    for (const fs::path &file : entries_of(runtime != nullptr ? runtime : "/run/hetsched")) {
        if (!file.filename().string().starts_with("slurm-")) {
            continue;
        }
        const std::string text = serve::read_file(file);
        if (file.extension() == ".failed") {
            problems.push_back(text.substr(0, text.find('\n')));
        } else if (text.starts_with("# no step has reported")) {
            unreported += text;
        }
    }

    const fs::path root =
        is_folder("/sys/fs/cgroup/unified") ? "/sys/fs/cgroup/unified" : "/sys/fs/cgroup";
    std::vector<fs::path> jobs;
    find_jobs(root, 0, jobs);
    for (const fs::path &job : jobs) {
        const std::string cgroup = job.string().substr(root.string().size());
        if (!is_empty_cgroup(job) && !has_weight(rules, cgroup)) {
            problems.push_back(fmt::format(
                "the job in {} has no weight; name our prolog in slurm.conf, and see `journalctl "
                "-t hetsched-slurm`",
                cgroup));
        } else if (is_empty_cgroup(job) && cgroup.starts_with("/slurm-jobs/")) {
            problems.push_back(fmt::format(
                "no process is in {}, which has the job's weight; if the job has a step running, "
                "include our plugstack.conf in Slurm's",
                cgroup));
        } else if (unreported.find(' ' + cgroup + ' ') != std::string::npos &&
                   (cgroup.starts_with("/slurm-jobs/") || has_step_running(job))) {
            problems.push_back(fmt::format(
                "the job in {} has the weight 1 and no memory limit, as our plugin has not told "
                "its shards; include our plugstack.conf in Slurm's, and see slurmd's log",
                cgroup));
        }
    }
    return problems;
}

} // namespace hetsched::ctl
