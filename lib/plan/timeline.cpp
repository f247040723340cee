// SPDX-License-Identifier: MIT
#include "plan/timeline.hpp"

namespace hetsched::plan {
namespace {

constexpr std::size_t fan_out = 32;

/// The gap's length, rounded up so that it is at least any length that fits after rounding.
double room(Timeline::Gap gap) {
    return gap.close - gap.open + gap.close * 2 * std::numeric_limits<double>::epsilon();
}

} // namespace

// List scheduling works near the end of the timeline, so the search widens from there.
std::size_t Timeline::block_reaching(double time) const {
    std::size_t reach = 1;
    while (reach < blocks_.size() && blocks_[blocks_.size() - reach - 1].close >= time) {
        reach *= 2;
    }
    const auto from = blocks_.end() - static_cast<std::ptrdiff_t>(std::min(reach, blocks_.size()));
    return std::ranges::lower_bound(from, blocks_.end(), time, {}, &Block::close) - blocks_.begin();
}

Timeline::Gap Timeline::search(double ready, double length) const {
    const double soonest = ready + length;
    for (std::size_t block = block_reaching(soonest); block < blocks_.size(); ++block) {
        if (longest_in_group_[block / fan_out] < length) {
            block |= fan_out - 1;
        } else if (blocks_[block].longest >= length) {
            for (const Gap &gap : blocks_[block].gaps) {
                if (const double open = std::max(gap.open, ready); open + length <= gap.close) {
                    return {open, gap.close};
                }
            }
        }
    }
    return last_gap(ready);
}

void Timeline::reserve(double start, double finish) {
    if (start >= end_) {
        if (start > end_) {
            append({end_, start});
        }
        end_ = finish;
        return;
    }
    const std::size_t block = block_reaching(finish);
    std::vector<Gap> &gaps = blocks_[block].gaps;
    const auto gap = std::ranges::lower_bound(gaps, finish, {}, &Gap::close);
    const Gap left{gap->open, start};
    const Gap right{finish, gap->close};
    if (left.open < left.close && right.open < right.close) {
        *gap = right;
        gaps.insert(gap, left);
    } else if (left.open < left.close || right.open < right.close) {
        *gap = left.open < left.close ? left : right;
    } else {
        gaps.erase(gap);
    }
    changed(block);
}

void Timeline::append(Gap gap) {
    if (blocks_.empty() || blocks_.back().gaps.size() >= fan_out / 2) {
        blocks_.emplace_back().gaps.reserve(fan_out / 2);
        longest_in_group_.resize((blocks_.size() + fan_out - 1) / fan_out);
    }
    Block &block = blocks_.back();
    block.gaps.push_back(gap);
    last_close_ = block.close = gap.close;
    block.longest = std::max(block.longest, room(gap));
    longest_in_group_.back() = std::max(longest_in_group_.back(), block.longest);
}

void Timeline::changed(std::size_t block) {
    if (blocks_[block].gaps.empty()) {
        blocks_.erase(blocks_.begin() + static_cast<std::ptrdiff_t>(block));
        regroup(block, blocks_.size());
        return;
    }
    const bool split = blocks_[block].gaps.size() > fan_out;
    if (split) {
        std::vector<Gap> &gaps = blocks_[block].gaps;
        Block upper{.gaps{gaps.begin() + fan_out / 2, gaps.end()}};
        gaps.resize(fan_out / 2);
        blocks_.insert(blocks_.begin() + static_cast<std::ptrdiff_t>(block) + 1, std::move(upper));
    }
    for (std::size_t i = block; i <= block + (split ? 1 : 0); ++i) {
        blocks_[i].longest = 0;
        for (const Gap &gap : blocks_[i].gaps) {
            blocks_[i].longest = std::max(blocks_[i].longest, room(gap));
            blocks_[i].close = gap.close;
        }
    }
    regroup(block, split ? blocks_.size() : block + 1);
}

void Timeline::regroup(std::size_t from_block, std::size_t end_block) {
    longest_in_group_.resize((blocks_.size() + fan_out - 1) / fan_out);
    for (std::size_t group = from_block / fan_out; group * fan_out < end_block; ++group) {
        double longest = 0;
        for (std::size_t i = group * fan_out; i < std::min((group + 1) * fan_out, blocks_.size());
             ++i) {
            longest = std::max(longest, blocks_[i].longest);
        }
        longest_in_group_[group] = longest;
    }
}

} // namespace hetsched::plan
