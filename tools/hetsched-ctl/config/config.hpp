// SPDX-License-Identifier: MIT
// The configuration file: units and weights, in the words of the command line.
#pragma once

#include "hetsched-ctl/unit/settings.hpp"

namespace hetsched::ctl {

inline constexpr const char *system_config = "/etc/hetsched/hetsched.conf";

/// A mistake is thrown as UsageError, beginning "FILE:LINE: ". Nothing here changes a host.
class Config {
  public:
    /// What a host has, and its limits.
    struct Present {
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
    [[nodiscard]] Changes changes(const Present &host) const;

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
    [[nodiscard]] std::vector<UnitChange> unit_changes(const Present &host) const;
    [[nodiscard]] std::vector<WeightChange> weight_changes(const Present &host) const;

    /// Runs `action`, and puts the place in front of what it refuses.
    template <typename Action> void at(unsigned line, Action action) const;

    std::string path_;
    std::optional<unsigned> scan_line_;
    std::vector<UnitLine> units_;
    std::vector<WeightLine> weights_;
};

} // namespace hetsched::ctl
