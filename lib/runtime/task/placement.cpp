// SPDX-License-Identifier: MIT
#include "runtime/task/placement.hpp"

#include "runtime/embedded.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace hetsched::detail {
namespace {

bool forced_by_environment() {
    const char *value = secure_getenv("HETSCHED_FORCE_MIGRATION");
    const std::string_view setting = value != nullptr ? value : "";
    if (!setting.empty() && setting != "0" && setting != "1") {
        throw Error(Errc::usage, "HETSCHED_FORCE_MIGRATION is \"" + std::string(setting) +
                                     "\"; set it to 1 or 0");
    }
    return setting == "1";
}

bool admits_this_user(const hetsched_unit &unit) {
    return (unit.flags & HETSCHED_UNIT_RESTRICTED) == 0 || geteuid() == 0 ||
           getegid() == unit.gid || group_member(unit.gid) != 0;
}

} // namespace

Seat::Seat(const Definition &task, const Settings &settings, Places &places, Hooks hooks)
    : task_(task), settings_(settings), places_(places), hooks_(std::move(hooks)),
      forced_(forced_by_environment() || settings.force_migration) {
    if (!settings.unscheduled) {
        ticket_.emplace(wish(), connect_shared_or_embedded);
    }
}

TaskRequest Seat::wish() {
    TaskRequest wish;
    wish.name = settings_.name.empty() ? task_.name : settings_.name;
    wish.wanted = places_.wanted();
    wish.affinity = places_.affinity();
    wish.memory = settings_.memory;
    wish.can_save = true;
    wish.history = hooks_.history;
    wish.cancelled = hooks_.cancelled;
    wish.filter_units = [this](std::vector<hetsched_unit> &units) {
        try {
            narrow(units);
        } catch (const std::exception &) {
            failure_ = std::current_exception();
            units.clear();
        }
    };
    return wish;
}

void Seat::narrow(std::vector<hetsched_unit> &units) {
    // Once the task has started, a name may belong to a unit that has been removed.
    if (place_ == nullptr) {
        places_.check_names(units);
    }
    places_.keep_usable(units);
    keep_steered(units);
    if (forced_) {
        keep_next(units);
    }
    places_.list(units);
}

bool Seat::is_steered_to(const Place &place) const {
    return std::ranges::any_of(steered_, [&](const std::string &item) {
        return item == place.name || item == kind_names[place.kind];
    });
}

/// A run that is steered to no usable unit goes on wherever it can.
void Seat::keep_steered(std::vector<hetsched_unit> &units) {
    const auto steered = [&](const auto &unit) { return is_steered_to(*places_.find(unit)); };
    if (std::ranges::any_of(units, steered)) {
        std::erase_if(units, std::not_fn(steered));
    }
}

bool Seat::steer(std::string_view kinds_or_units) {
    if (kinds_or_units.empty() || kinds_or_units == steering_) {
        return false;
    }
    steered_ = split_list(kinds_or_units);
    steering_ = kinds_or_units;
    return std::ranges::any_of(places_.all(), [&](const Place &place) {
        return !place.failed && place.is_listed() != is_steered_to(place);
    });
}

void Seat::keep_next(std::vector<hetsched_unit> &units) {
    // If the host refuses them all, it says why.
    if (std::ranges::any_of(units, admits_this_user)) {
        std::erase_if(units, std::not_fn(admits_this_user));
    }
    if (units.empty()) {
        return;
    }
    const auto later =
        std::ranges::find_if(units, [&](const auto &unit) { return unit.id > turn_; });
    const hetsched_unit next = later != units.end() ? *later : units.front();
    turn_ = next.id;
    units.assign(1, next);
}

void Seat::choose_locally() {
    auto units = places_.local_units();
    narrow(units);
    if (!units.empty()) {
        const hetsched_unit &unit = places_.best(units);
        place_ = places_.find(unit);
        must_choose_ = false;
        update(ticket_ ? ticket_->occupy(unit) : 0);
    } else if (place_ == nullptr) {
        throw Error(Errc::no_unit, !places_.obstacle().empty()
                                       ? places_.obstacle()
                                       : "this machine has no device for " + places_.wanted() +
                                             "; install its driver, or run on another kind");
    }
}

void Seat::fail(int error) const {
    if (error == -ENODEV && !places_.obstacle().empty()) {
        throw Error(Errc::no_unit, places_.obstacle());
    }
    throw Error(error == -ENODEV || error == -EFBIG ? Errc::no_unit : Errc::host,
                ticket_->problem());
}

void Seat::update(int error) {
    if (failure_) {
        std::rethrow_exception(failure_);
    }
    cancelled_ = error == -ECANCELED;
    if (cancelled_) {
        return;
    }
    if (error != 0) {
        fail(error);
    }
    if (scheduled()) {
        place_ = places_.find(ticket_->grant().unit);
        if (place_ == nullptr) {
            throw Error(Errc::host, "the host granted unit " +
                                        std::string(text(ticket_->grant().unit.name)) +
                                        ", which the task did not ask for; restart the host");
        }
    } else if (must_choose_) {
        choose_locally();
    }
    must_choose_ = false;
}

hetsched_answer Seat::answer() const {
    return ticket_ ? ticket_->grant().answer : HETSCHED_ANSWER_RUN;
}

void Seat::acquire() {
    update(ticket_ ? ticket_->acquire() : 0);
}

void Seat::checkpoint(bool saved) {
    update(ticket_ ? ticket_->checkpoint(saved) : 0);
}

Place *Seat::offer() const {
    return ticket_ ? places_.find(ticket_->grant().target) : nullptr;
}

void Seat::commit() {
    update(ticket_ ? ticket_->commit() : 0);
}

void Seat::refuse() {
    update(ticket_ ? ticket_->refuse() : 0);
}

void Seat::acquire_again() {
    must_choose_ = true;
    acquire();
}

void Seat::hint(const hetsched_hint &hint) {
    if (ticket_) {
        ticket_->hint(hint);
    }
}

void Seat::release() {
    if (ticket_) {
        ticket_->release();
    }
}

} // namespace hetsched::detail
