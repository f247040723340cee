// SPDX-License-Identifier: MIT
// Where a run may work now: a TaskClient's grant, or a local device while there is none.
#pragma once

#include "client/task_client.hpp"
#include "runtime/task/unit_set.hpp"

#include <exception>

namespace hetsched::detail {

/// Each call but release() returns with place() and answer() up to date, or with
/// cancelled() true, or throws. The destructor releases.
class Seat {
  public:
    /// As in TaskRequest.
    struct Hooks {
        std::function<std::vector<hetsched_hint>()> history;
        std::function<bool()> cancelled;
    };

    Seat(const Definition &task, const Settings &settings, Places &places, Hooks hooks);
    Seat(const Seat &) = delete;
    Seat &operator=(const Seat &) = delete;
    ~Seat() = default;

    /// Whether the run should move after every step.
    [[nodiscard]] bool is_forced() const { return forced_; }

    [[nodiscard]] bool attention() const { return ticket_ && ticket_->attention(); }
    [[nodiscard]] bool scheduled() const { return ticket_ && ticket_->grant().scheduled; }
    [[nodiscard]] bool cancelled() const { return cancelled_; }
    [[nodiscard]] Place &place() const { return *place_; }
    [[nodiscard]] hetsched_answer answer() const;

    void acquire();
    void checkpoint(bool saved);

    /// The unit on offer, if the run could use it.
    [[nodiscard]] Place *offer() const;
    void commit();
    void refuse();

    /// After release(), with the state saved. A forced run gets the next unit in turn.
    void acquire_again();

    /// Narrows the next acquire to these kinds and units. Returns true if that is worth a release.
    bool steer(std::string_view kinds_or_units);

    void hint(const hetsched_hint &hint);
    void release();

  private:
    TaskRequest wish();
    void narrow(std::vector<hetsched_unit> &units);
    void keep_next(std::vector<hetsched_unit> &units);
    void keep_steered(std::vector<hetsched_unit> &units);
    [[nodiscard]] bool is_steered_to(const Place &place) const;
    void update(int error);
    void choose_locally();
    [[noreturn]] void fail(int error) const;

    const Definition &task_;
    const Settings &settings_;
    Places &places_;
    Hooks hooks_;
    bool forced_;
    bool cancelled_ = false;
    std::string steering_;
    std::vector<std::string> steered_;
    Place *place_ = nullptr;
    std::uint32_t turn_ = 0;           ///< the id of the unit that keep_next() chose last
    bool must_choose_ = true;          ///< without a host, staying put will not do
    std::exception_ptr failure_;       ///< from narrow(), which runs inside the ticket
    std::optional<TaskClient> ticket_; ///< none if the run is unscheduled by choice
};

} // namespace hetsched::detail
