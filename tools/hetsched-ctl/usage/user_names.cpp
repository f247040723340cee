// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/user_names.hpp"

#include <pwd.h>

#include <condition_variable>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace hetsched::ctl::usage {
namespace {

constexpr std::size_t most_lookups = 128;
constexpr std::chrono::minutes between_lookups(10);

} // namespace

std::optional<std::string> account_name(std::uint32_t uid) {
    std::vector<char> buffer(1 << 16);
    passwd entry{};
    passwd *found = nullptr;
    if (getpwuid_r(uid, &entry, buffer.data(), buffer.size(), &found) != 0 || found == nullptr) {
        return std::nullopt;
    }
    return entry.pw_name;
}

struct NameFinder::Answers {
    std::mutex mutex;
    std::condition_variable arrived;
    std::set<std::uint32_t> awaited;
    UserNames names;
};

NameFinder::NameFinder() : answers_(std::make_shared<Answers>()) {}

void NameFinder::ask(std::uint32_t uid, WallTime since) {
    const auto now = std::chrono::steady_clock::now();
    if (const auto last = asked_.find(uid);
        last != asked_.end() && now - last->second < between_lookups) {
        return;
    }
    const std::lock_guard lock(answers_->mutex);
    if (answers_->awaited.size() >= most_lookups || answers_->awaited.contains(uid)) {
        return;
    }
    try {
        std::thread([answers = answers_, uid, since] {
            std::optional<std::string> name = account_name(uid);
            const std::lock_guard answering(answers->mutex);
            if (name) {
                answers->names[uid] = {std::move(*name), since};
            }
            answers->awaited.erase(uid);
            answers->arrived.notify_all();
        }).detach();
    } catch (const std::system_error &) {
        return; // the user's next use asks again
    }
    answers_->awaited.insert(uid);
    asked_[uid] = now;
}

void NameFinder::collect(UserNames &names, std::chrono::milliseconds patience) {
    std::unique_lock lock(answers_->mutex);
    if (patience.count() > 0) {
        answers_->arrived.wait_for(lock, patience, [this] { return answers_->awaited.empty(); });
    }
    for (auto &[uid, name] : std::exchange(answers_->names, {})) {
        names[uid] = std::move(name);
    }
}

} // namespace hetsched::ctl::usage
