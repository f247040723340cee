// SPDX-License-Identifier: MIT
// Tenants on simulated cards, under hetsched and under the driver alone.
#pragma once

#include "bench/fixture.hpp"
#include "support/simulated_card.hpp"

namespace hetsched::bench {

using Plans = std::vector<support::TenantPlan>;

/// What one tenant did while it was measured.
struct Outcome {
    double device = 0;           ///< the fraction of the time in which a card computed for it
    double timeouts = 0;         ///< of its kernels that wait, since it started
    std::vector<double> steps{}; ///< their lengths, in ms
    Time longest_stall{};        ///< without the end of a step
};

/// One corner of the cards' parameters. Every measurement gets new cards and new processes.
class Contest {
  public:
    enum Side { driver, scheduled };

    Contest(const Host &its_host, const support::card::Parameters &corner, int cards);

    [[nodiscard]] std::vector<Outcome> run(Side side, const Plans &plans, Time length) const;

    /// Each tenant's rate over the rate of the same work alone and unscheduled.
    [[nodiscard]] std::vector<double> shares(const Plans &plans,
                                             const std::vector<Outcome> &outcomes);
    [[nodiscard]] std::vector<double> shares(Side side, const Plans &plans, Time length) {
        return shares(plans, run(side, plans, length));
    }

    /// Outcome::device, alone and unscheduled.
    double demand(const support::TenantPlan &plan);

    const Host &host;
    const support::card::Parameters parameters;

  private:
    support::CardPrograms programs_;
    std::map<std::pair<std::string, std::vector<int>>, double> demands_;
};

/// The number of a user, as for as_user().
uid_t uid_of(unsigned user);

/// `length` times SHARING_TIME, if that is set.
Time window(Time length);

using Scene = std::function<void(Contest &contest, const Record &record)>;

/// Adds "sharing/NAME/sim-CORNER" for each corner that SHARING_CORNERS selects: all, or a list of
/// names. A name is mid, or an L or H for each of slice, switch, idle wait and launch.
void add_at_corners(std::vector<Benchmark> &list, const std::string &name, const Scene &scene,
                    int cards = 1);

} // namespace hetsched::bench
