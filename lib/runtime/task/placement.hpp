// SPDX-License-Identifier: MIT
// Which unit a run is on.
#pragma once

#include "client/task_client.hpp"
#include "runtime/task/unit_set.hpp"

#include <exception>

namespace hetsched::detail {

/// The unit where a run may work now: the one that its host has granted, or a local device while
/// there is no host. Each call but release() returns with current() and answer() up to date, or
/// with cancelled() true, or throws. The destructor releases.
class Placement {
  public:
    /// As in TaskRequest.
    struct Hooks {
        std::function<std::vector<hetsched_hint>()> history;
        std::function<bool()> cancelled;
    };

    Placement(const Definition &task, const Settings &settings, UnitSet &unit_set, Hooks hooks);
    Placement(const Placement &) = delete;
    Placement &operator=(const Placement &) = delete;
    ~Placement() = default;

    /// Whether the run should move after every step.
    [[nodiscard]] bool is_forced() const { return forced_; }

    void after_step() {
        if (client_) {
            client_->after_step();
        }
    }

    [[nodiscard]] bool attention() const { return client_ && client_->attention(); }
    [[nodiscard]] bool scheduled() const { return client_ && client_->grant().scheduled; }
    [[nodiscard]] bool cancelled() const { return cancelled_; }
    [[nodiscard]] OpenUnit &current() const { return *current_; }
    [[nodiscard]] hetsched_answer answer() const;

    void acquire();
    void checkpoint(bool saved);

    /// The unit on offer, if the run could use it.
    [[nodiscard]] OpenUnit *offer() const;
    void commit();
    void refuse();

    /// Acquires a unit after release(), with the state saved. Under forced migration it is the next
    /// unit in rotation.
    void acquire_again();

    /// Limits the next acquire to these kinds and units. Returns true if that changes the set of
    /// units, so that the run should release and acquire again.
    bool steer(std::string_view kinds_or_units);

    void hint(const hetsched_hint &hint);
    void release();

  private:
    TaskRequest make_request();
    void filter_units(std::vector<hetsched_unit> &units);
    void keep_next(std::vector<hetsched_unit> &units);
    void keep_steered(std::vector<hetsched_unit> &units);
    [[nodiscard]] bool is_steered_to(const OpenUnit &opened) const;
    void update(int error);
    void choose_locally();
    [[noreturn]] void fail(int error) const;

    const Definition &task_;
    const Settings &settings_;
    UnitSet &unit_set_;
    Hooks hooks_;
    bool forced_;
    bool cancelled_ = false;
    std::string steering_;
    std::vector<std::string> steered_;
    OpenUnit *current_ = nullptr;
    std::uint32_t last_forced_id_ = 0; ///< the id of the unit that keep_next() chose last
    bool must_choose_ = true;          ///< with no host, a local unit must be chosen anew
    bool must_leave_ = false;          ///< the run has no grant, and its unit now excludes the user
    std::exception_ptr failure_;       ///< from filter_units(), which the client calls
    std::optional<TaskClient> client_; ///< none if the run is unscheduled by choice
};

} // namespace hetsched::detail
