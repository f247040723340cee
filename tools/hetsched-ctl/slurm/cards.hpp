// SPDX-License-Identifier: MIT
// How many shards each card of a node has, worked out from Slurm's files as slurmd does it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace hetsched::ctl::slurm {

/// A card is what Slurm counts as one GPU, and so may be a MIG instance.
struct Cards {
    std::vector<std::uint64_t> shards; ///< of each card
    /// Whether they are in the order of Slurm's numbers, as in SLURM_JOB_GPUS. They may not be if
    /// slurmd detects cards that neither gres.conf nor NVIDIA's driver lists.
    bool numbered = true;
};

/// Reads `slurm_conf` and the gres.conf beside it. If neither counts the node's cards, there are
/// taken to be `detected`. Throws UsageError.
Cards read_cards(const std::filesystem::path &slurm_conf, const std::string &node,
                 std::size_t detected);

} // namespace hetsched::ctl::slurm
