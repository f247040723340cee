// SPDX-License-Identifier: MIT
#include "control/accounts.hpp"

#include <grp.h>
#include <pwd.h>

#include <cerrno>
#include <map>
#include <vector>

namespace hetsched::ctl {
namespace {

/// What getpwuid_r() or getgrgid_r() finds. Its strings lie in the buffer.
template <typename Record> struct AccountEntry {
    AccountEntry(auto look_up, std::uint32_t id) {
        while (look_up(id, &record, buffer.data(), buffer.size(), &found) == ERANGE) {
            buffer.resize(2 * buffer.size());
        }
    }

    std::vector<char> buffer = std::vector<char>(4096);
    Record record{};
    Record *found = nullptr;
};

} // namespace

std::string user_name(std::uint32_t uid) {
    // A look-up may cross the network, and one user may have thousands of tasks.
    thread_local std::map<std::uint32_t, std::string> known;
    const auto [entry, is_new] = known.try_emplace(uid);
    if (is_new) {
        const AccountEntry<passwd> user(getpwuid_r, uid);
        entry->second = user.found != nullptr ? user.found->pw_name : std::to_string(uid);
    }
    return entry->second;
}

std::string group_name(std::uint32_t gid) {
    thread_local std::map<std::uint32_t, std::string> known;
    const auto [entry, is_new] = known.try_emplace(gid);
    if (is_new) {
        const AccountEntry<group> party(getgrgid_r, gid);
        entry->second = party.found != nullptr ? party.found->gr_name : std::to_string(gid);
    }
    return entry->second;
}

std::set<std::string> listed_members(std::uint32_t gid) {
    std::set<std::string> names;
    if (const AccountEntry<group> party(getgrgid_r, gid); party.found != nullptr) {
        for (char **name = party.found->gr_mem; *name != nullptr; ++name) {
            names.emplace(*name);
        }
    }
    return names;
}

} // namespace hetsched::ctl
