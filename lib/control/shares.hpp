// SPDX-License-Identifier: MIT
// The shares of a unit, worked out from its hierarchy of groups.
#pragma once

#include <linux/hetsched.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace hetsched::ctl {

/// A user's or a Unix group's part of one unit, over all the cgroups that it has tasks in.
struct Share {
    std::uint32_t type = HETSCHED_GROUP_USER;
    std::uint32_t id = 0; ///< a uid or a gid
    std::uint32_t weight = 0;
    double asked = 0; ///< 0 to 1, by the weights of the groups that compete now
    double got = 0;   ///< 0 to 1, of the time recently charged on the unit
    std::uint64_t runtime_ns = 0;
    /// It competes for the unit, but has no active sibling anywhere, so its weight does not count.
    bool isolated = false;

    /// "alice", "group ml"; escaped.
    [[nodiscard]] std::string label() const;
};

struct ShareRow {
    Share share;
    bool is_member = false; ///< a user's part within the Unix group above
};

/// The groups on one unit. It points into the list that it was given.
class GroupTree {
  public:
    GroupTree(std::uint32_t unit, const std::vector<hetsched_group> &all,
              const std::vector<hetsched_outsider> &outsiders = {});

    /// Of all users, or of all Unix groups; by id.
    [[nodiscard]] std::vector<Share> shares(std::uint32_t type) const;

    /// The users outside any Unix group, then each Unix group followed by its members.
    [[nodiscard]] std::vector<ShareRow> rows() const;

  private:
    using Groups = std::vector<const hetsched_group *>;

    [[nodiscard]] bool is_active(const hetsched_group &group) const;
    [[nodiscard]] double asked(const hetsched_group &group) const;
    [[nodiscard]] std::vector<Share> sum_by_id(const Groups &groups) const;

    std::map<std::uint64_t, const hetsched_group *> groups_;
    std::set<std::uint64_t> above_outsiders_;              ///< groups in which an outsider competes
    std::map<std::uint64_t, std::uint64_t> active_weight_; ///< by parent
    double recent_ns_ = 0;
};

} // namespace hetsched::ctl
