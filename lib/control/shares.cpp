// SPDX-License-Identifier: MIT
#include "control/shares.hpp"

#include "control/format.hpp"
#include "control/outsider.hpp"

namespace hetsched::ctl {

std::string Share::label() const {
    return printable(type == HETSCHED_GROUP_USER ? user_name(id) : "group " + group_name(id));
}

GroupTree::GroupTree(std::uint32_t unit, const std::vector<hetsched_group> &all,
                     const std::vector<hetsched_outsider> &outsiders) {
    for (const hetsched_group &group : all) {
        if (group.unit == unit) {
            groups_[group.id] = &group;
        }
    }
    for (const hetsched_outsider &outsider : outsiders) {
        std::uint64_t id = competes(outsider) ? outsider.group : 0;
        while (groups_.contains(id) && above_outsiders_.insert(id).second) {
            id = groups_[id]->parent;
        }
    }
    for (const auto &[id, group] : groups_) {
        active_weight_[group->parent] += is_active(*group) ? group->weight : 0;
        if (group->type == HETSCHED_GROUP_USER) {
            recent_ns_ += static_cast<double>(group->recent_ns);
        }
    }
}

bool GroupTree::is_active(const hetsched_group &group) const {
    return group.running != 0 || group.waiting != 0 || above_outsiders_.contains(group.id);
}

double GroupTree::asked(const hetsched_group &group) const {
    double part = 1;
    for (std::uint64_t id = group.id; id != 0;) {
        const auto level = groups_.find(id);
        if (level == groups_.end() || !is_active(*level->second)) {
            return 0;
        }
        id = level->second->parent;
        part *= level->second->weight / static_cast<double>(active_weight_.at(id));
    }
    return part;
}

std::vector<Share> GroupTree::sum_by_id(const Groups &groups) const {
    std::map<std::uint32_t, Share> by_id;
    std::set<std::uint32_t> with_siblings;
    for (const hetsched_group *group : groups) {
        Share &share = by_id[group->uid];
        share.type = group->type;
        share.id = group->uid;
        share.weight = group->weight;
        share.asked += asked(*group);
        share.got += static_cast<double>(group->recent_ns);
        share.runtime_ns += group->runtime_ns;
        if (is_active(*group) && active_weight_.at(group->parent) != group->weight) {
            with_siblings.insert(group->uid);
        }
    }
    constexpr double all_but_rounding = 1 - 1e-9;
    std::vector<Share> shares;
    for (auto &[id, share] : by_id) {
        share.got = recent_ns_ > 0 ? std::min(share.got / recent_ns_, 1.0) : 0;
        share.isolated =
            share.asked > 0 && share.asked < all_but_rounding && !with_siblings.contains(id);
        shares.push_back(share);
    }
    return shares;
}

std::vector<Share> GroupTree::shares(std::uint32_t type) const {
    Groups groups;
    for (const auto &[id, group] : groups_) {
        if (group->type == type) {
            groups.push_back(group);
        }
    }
    return sum_by_id(groups);
}

std::vector<ShareRow> GroupTree::rows() const {
    Groups ungrouped;
    std::map<std::uint32_t, Groups> members; // by gid
    for (const auto &[id, group] : groups_) {
        if (group->type == HETSCHED_GROUP_USER) {
            const auto parent = groups_.find(group->parent);
            const bool is_member =
                parent != groups_.end() && parent->second->type == HETSCHED_GROUP_GID;
            (is_member ? members[parent->second->uid] : ungrouped).push_back(group);
        }
    }
    std::vector<ShareRow> rows;
    for (const Share &user : sum_by_id(ungrouped)) {
        rows.push_back({user});
    }
    for (const Share &group : shares(HETSCHED_GROUP_GID)) {
        rows.push_back({group});
        for (const Share &user : sum_by_id(members[group.id])) {
            rows.push_back({user, true});
        }
    }
    return rows;
}

} // namespace hetsched::ctl
