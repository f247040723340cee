// SPDX-License-Identifier: MIT
// The configuration file, which sets units and weights with the options of the command line.
#pragma once

#include "hetsched-ctl/unit/settings.hpp"

namespace hetsched::ctl {

inline constexpr const char *system_config = "/etc/hetsched/hetsched.conf";

/// A parsed configuration file. A mistake is thrown as UsageError, beginning "FILE:LINE: ". Nothing
/// here changes a host.
class Config {
  public:
    /// A host's limits, and its current units and weights.
    struct HostState {
        hetsched_info limits;
        std::vector<hetsched_unit> units{};
        std::vector<hetsched_weight> weights{};
    };

    /// `before` is empty for a unit that is new.
    struct UnitChange {
        std::optional<hetsched_unit> before;
        hetsched_unit after;
    };

    /// A weight of zero is one that is not set.
    struct WeightChange {
        hetsched_weight before;
        hetsched_weight after;
    };

    struct Changes {
        std::vector<UnitChange> units;
        std::vector<WeightChange> weights;
    };

    /// Reads the file, and checks all that does not depend on a host.
    explicit Config(std::string path);

    /// What must change for the host to agree with the file. Scans, if the file asks for that.
    [[nodiscard]] Changes changes(const HostState &host) const;

  private:
    struct UnitLine {
        unsigned line;
        hetsched_unit unit; ///< its name, and its kinds and identity if they are given
        UnitSettings settings;
    };

    struct WeightLine {
        unsigned line;
        hetsched_weight entry;
    };

    void read_line(unsigned line, const std::vector<std::string> &words);
    [[nodiscard]] std::vector<UnitChange> unit_changes(const HostState &host) const;
    [[nodiscard]] std::vector<WeightChange> weight_changes(const HostState &host) const;

    /// Runs `action`, and prefixes any UsageError that it throws with "FILE:LINE: ".
    template <typename Action> void at_line(unsigned line, Action action) const;

    std::string path_;
    std::optional<unsigned> scan_line_;
    std::vector<UnitLine> units_;
    std::vector<WeightLine> weights_;
};

} // namespace hetsched::ctl
