// SPDX-License-Identifier: MIT
// Where a run may work now: a Ticket's grant, or a local device while there is none.
#pragma once

#include "hetsched/task/places.hpp"
#include "hetsched/ticket.hpp"

#include <exception>

namespace hetsched::detail {

/// Each call but release() returns with place() and answer() up to date, or throws.
/// The destructor releases.
class Seat {
  public:
    Seat(const Definition &task, const Settings &settings, Places &places);
    Seat(const Seat &) = delete;
    Seat &operator=(const Seat &) = delete;
    ~Seat() = default;

    /// Whether the run should move after every step.
    [[nodiscard]] bool is_forced() const { return forced_; }

    [[nodiscard]] bool attention() const { return ticket_ && ticket_->attention(); }
    [[nodiscard]] bool scheduled() const { return ticket_ && ticket_->grant().scheduled; }
    [[nodiscard]] Place &place() const { return *place_; }
    [[nodiscard]] hetsched_answer answer() const;

    void acquire();
    void checkpoint(bool saved);

    /// Whether the run could use the unit on offer.
    [[nodiscard]] bool offer_is_usable() const;
    void commit();
    void refuse();

    /// Releases, and acquires the next unit in turn. The state must be saved.
    void move_on();

    void hint(const hetsched_hint &hint);
    void release();

  private:
    Wish wish();
    void narrow(std::vector<hetsched_unit> &units);
    void keep_next(std::vector<hetsched_unit> &units);
    void update(int error);
    void choose_locally();
    [[noreturn]] void fail(int error) const;

    const Definition &task_;
    const Settings &settings_;
    Places &places_;
    bool forced_;
    Place *place_ = nullptr;
    std::uint32_t turn_ = 0;       ///< the id of the unit that keep_next() chose last
    bool must_choose_ = true;      ///< without a host, staying put will not do
    std::exception_ptr failure_;   ///< from narrow(), which runs inside the ticket
    std::optional<Ticket> ticket_; ///< none if the run is unscheduled by choice
};

} // namespace hetsched::detail
