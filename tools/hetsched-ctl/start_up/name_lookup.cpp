// SPDX-License-Identifier: MIT
#include "hetsched-ctl/start_up/name_lookup.hpp"

#include "control/format.hpp"
#include "control/parse.hpp"

#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_lookups_at_once = 64;
constexpr auto longest_lookup = 2min;

/// The id in decimal, or else why there is none.
std::string ask_name_service(const AccountName &account) {
    const auto parse = account.option == "--user" ? parse_user : parse_group;
    try {
        return std::to_string(parse(account.option, account.name));
    } catch (const UsageError &error) {
        return error.what();
    }
}

} // namespace

void NameLookup::look_up(const std::set<AccountName> &names, ChildJob::Clock::duration patience,
                         const std::stop_token &stop) {
    // Every name has its turn before any has a second.
    if (queue_.empty()) {
        std::ranges::copy_if(names, std::back_inserter(queue_), [&](const AccountName &name) {
            return !ids_.contains(name) && !children_.contains(name);
        });
    }
    const auto is_awaited = [&](const auto &child) { return child.second.age() < patience; };
    const auto deadline = ChildJob::Clock::now() + patience;
    for (;; std::this_thread::sleep_for(1ms)) {
        collect_answers();
        start_children();
        if (std::ranges::none_of(children_, is_awaited) || ChildJob::Clock::now() >= deadline ||
            stop.stop_requested()) {
            return;
        }
    }
}

void NameLookup::start_children() {
    for (; !queue_.empty() && children_.size() < most_lookups_at_once; queue_.pop_front()) {
        children_.try_emplace(queue_.front(), [&] { return ask_name_service(queue_.front()); });
    }
}

void NameLookup::collect_answers() {
    for (auto next = children_.begin(); next != children_.end();) {
        auto &[name, child] = *next;
        if (child.age() > longest_lookup) {
            child.kill();
        }
        if (!child.has_ended()) {
            ++next;
            continue;
        }
        if (const auto answer = child.answer(); answer && is_numeric(*answer)) {
            ids_[name] = static_cast<std::uint32_t>(std::stoul(*answer));
        } else if (answer) {
            errors_[name] = *answer;
        }
        next = children_.erase(next);
    }
}

std::uint32_t NameLookup::id(const AccountName &name) const {
    if (const auto found = ids_.find(name); found != ids_.end()) {
        return found->second;
    }
    if (const auto found = errors_.find(name); found != errors_.end()) {
        throw UsageError(found->second);
    }
    fail_usage(
        "the name service does not answer about {}; check it with `getent`, or give a number",
        quote(name.name));
}

} // namespace hetsched::ctl
