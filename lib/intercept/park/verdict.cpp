// SPDX-License-Identifier: MIT
#include "intercept/park/verdict.hpp"

#include "base/fd.hpp"
#include "client/connection.hpp"
#include "intercept/user_cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <ctime>

namespace hetsched::intercept::park {
namespace {

constexpr std::time_t failure_lifetime = std::time_t{24} * 60 * 60;

/// A file is one line: one of these words, and the reason.
constexpr std::pair<hetsched_obstacle, std::string_view> verdict_words[] = {
    {HETSCHED_OBSTACLE_NONE, "passed"},
    {HETSCHED_OBSTACLE_PROBE_FAILED, "failed "},
    {HETSCHED_OBSTACLE_DRIVER, "unsupported "},
};

std::optional<Verdict> read_verdict(const std::string &path, uid_t owner) {
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
    struct stat status {};
    if (!file || fstat(file.get(), &status) != 0 || status.st_uid != owner) {
        return std::nullopt;
    }
    std::array<char, 512> text{};
    const ssize_t size = read(file.get(), text.data(), text.size());
    if (size <= 0 || text[size - 1] != '\n') {
        return std::nullopt;
    }
    const std::string_view line(text.data(), size - 1);
    const bool recent = std::abs(std::time(nullptr) - status.st_mtime) < failure_lifetime;
    for (const auto &[obstacle, word] : verdict_words) {
        if (line.starts_with(word) && (obstacle == HETSCHED_OBSTACLE_NONE || recent)) {
            return Verdict{obstacle, line.substr(word.size())};
        }
    }
    return std::nullopt;
}

void write_verdict(const std::string &path, const Verdict &verdict) {
    for (const auto &[obstacle, word] : verdict_words) {
        if (obstacle != verdict.obstacle || path.empty()) {
            continue;
        }
        const std::string line = std::string(word).append(verdict.why.view()) + '\n';
        std::string draft = path + ".XXXXXX";
        const Fd file(mkostemp(draft.data(), O_CLOEXEC));
        if (file && (fchmod(file.get(), 0644) != 0 ||
                     write(file.get(), line.data(), line.size()) != std::ssize(line) ||
                     std::rename(draft.c_str(), path.c_str()) != 0)) {
            unlink(draft.c_str());
        }
    }
}

} // namespace

// The device's number is left out, since it differs between boots and containers.
VerdictFile::VerdictFile(const std::string &driver) {
    if (struct stat status{}; stat(driver.c_str(), &status) == 0) {
        name_ = "/park-" + std::to_string(status.st_ino) + '-' + std::to_string(status.st_size) +
                '-' + std::to_string(status.st_mtime);
    }
}

std::optional<Verdict> VerdictFile::read() const {
    for (const std::string &folder : cache_folders()) {
        if (auto verdict = name_.empty() ? std::nullopt : read_verdict(folder + name_, geteuid())) {
            return verdict;
        }
    }
    return passed_for_all() ? std::optional(Verdict{HETSCHED_OBSTACLE_NONE}) : std::nullopt;
}

void VerdictFile::write(const Verdict &verdict) const {
    write_verdict(path_for_writing(), verdict);
}

// In a user namespace, the folder's owner and the file's are both shown as nobody.
bool VerdictFile::passed_for_all() const {
    const std::string folder = detail::host_folder();
    struct stat status {};
    if (name_.empty() || stat(folder.c_str(), &status) != 0) {
        return false;
    }
    const std::optional<Verdict> verdict = read_verdict(folder + name_, status.st_uid);
    return verdict && verdict->obstacle == HETSCHED_OBSTACLE_NONE;
}

bool VerdictFile::pass_for_all() const {
    if (!name_.empty()) {
        write_verdict(detail::host_folder() + name_, {HETSCHED_OBSTACLE_NONE});
    }
    return passed_for_all();
}

std::string VerdictFile::lock_path() const {
    const std::string path = path_for_writing();
    return path.empty() ? path : path + ".lock";
}

std::string VerdictFile::path_for_writing() const {
    for (const std::string &folder : cache_folders()) {
        if (!name_.empty() && make_cache_folder(folder) && access(folder.c_str(), W_OK) == 0) {
            return folder + name_;
        }
    }
    return "";
}

} // namespace hetsched::intercept::park
