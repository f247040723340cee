// SPDX-License-Identifier: MIT
#include "runtime/task/placement.hpp"

#include "runtime/embedded.hpp"
#include "runtime/task/exclusions.hpp"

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

} // namespace

Placement::Placement(const Definition &task, const Settings &settings, UnitSet &unit_set,
                     Hooks hooks)
    : task_(task), settings_(settings), unit_set_(unit_set), hooks_(std::move(hooks)),
      forced_(forced_by_environment() || settings.force_migration) {
    if (!settings.unscheduled) {
        client_.emplace(make_request(), connect_shared_or_embedded);
    } else if (geteuid() != 0) {
        ask_for_units();
    }
}

TaskRequest Placement::make_request() {
    TaskRequest request;
    request.name = settings_.name.empty() ? task_.name : settings_.name;
    request.wanted = unit_set_.wanted();
    request.affinity = unit_set_.affinity();
    request.memory = settings_.memory;
    request.can_save = true;
    request.note_units = remember_units;
    request.history = hooks_.history;
    request.cancelled = hooks_.cancelled;
    request.filter_units = [this](std::vector<hetsched_unit> &units) {
        try {
            filter_units(units);
        } catch (const std::exception &) {
            failure_ = std::current_exception();
            units.clear();
        }
    };
    return request;
}

void Placement::filter_units(std::vector<hetsched_unit> &units) {
    // Once the task has started, a name may belong to a unit that has been removed.
    if (current_ == nullptr) {
        unit_set_.check_names(units);
    }
    unit_set_.keep_usable(units);
    if (units.empty() && current_ == nullptr && !unit_set_.last_exclusion().empty()) {
        throw Error(Errc::host, unit_set_.last_exclusion());
    }
    keep_steered(units);
    if (forced_) {
        keep_next(units);
    }
    unit_set_.set_listed(units);
}

bool Placement::is_steered_to(const OpenUnit &opened) const {
    return std::ranges::any_of(steered_, [&](const std::string &item) {
        return item == opened.name || item == kind_names[opened.kind];
    });
}

/// A run that is steered to no usable unit goes on wherever it can.
void Placement::keep_steered(std::vector<hetsched_unit> &units) {
    const auto steered = [&](const auto &unit) { return is_steered_to(*unit_set_.find(unit)); };
    if (std::ranges::any_of(units, steered)) {
        std::erase_if(units, std::not_fn(steered));
    }
}

bool Placement::steer(std::string_view kinds_or_units) {
    if (kinds_or_units.empty() || kinds_or_units == steering_) {
        return false;
    }
    steered_ = split_list(kinds_or_units);
    steering_ = kinds_or_units;
    return std::ranges::any_of(unit_set_.all(), [&](const OpenUnit &opened) {
        return !opened.failed && opened.is_listed() != is_steered_to(opened);
    });
}

void Placement::keep_next(std::vector<hetsched_unit> &units) {
    if (units.empty()) {
        return;
    }
    const auto later =
        std::ranges::find_if(units, [&](const auto &unit) { return unit.id > last_forced_id_; });
    const hetsched_unit next = later != units.end() ? *later : units.front();
    last_forced_id_ = next.id;
    units.assign(1, next);
}

void Placement::choose_locally() {
    auto units = unit_set_.local_units();
    filter_units(units);
    if (!units.empty()) {
        const hetsched_unit &unit = unit_set_.best(units);
        current_ = unit_set_.find(unit);
        must_choose_ = false;
        update(client_ ? client_->occupy(unit) : 0);
    } else if (const auto why = current_ != nullptr ? current_->exclusion() : std::nullopt) {
        throw Error(Errc::host, *why);
    } else if (current_ == nullptr) {
        throw Error(Errc::no_unit, !unit_set_.last_rejection().empty()
                                       ? unit_set_.last_rejection()
                                       : "this machine has no device for " + unit_set_.wanted() +
                                             "; install its driver, or run on another kind");
    }
}

void Placement::fail(int error) const {
    if (error == -ENODEV && !unit_set_.last_rejection().empty()) {
        throw Error(Errc::no_unit, unit_set_.last_rejection());
    }
    throw Error(error == -ENODEV || error == -EFBIG ? Errc::no_unit : Errc::host,
                client_->problem());
}

void Placement::update(int error) {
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
    const bool has_saved = std::exchange(must_leave_, false);
    if (scheduled()) {
        current_ = unit_set_.find(client_->grant().unit);
        if (current_ == nullptr) {
            throw Error(Errc::host, "the host granted unit " +
                                        std::string(text(client_->grant().unit.name)) +
                                        ", which the task did not ask for; restart the host");
        }
    } else if (must_choose_ || has_saved) {
        choose_locally();
    } else {
        must_leave_ = current_->exclusion().has_value();
    }
    must_choose_ = false;
}

hetsched_answer Placement::answer() const {
    return must_leave_ ? HETSCHED_ANSWER_EVICT
           : client_   ? client_->grant().answer
                       : HETSCHED_ANSWER_RUN;
}

void Placement::acquire() {
    update(client_ ? client_->acquire() : 0);
}

void Placement::checkpoint(bool saved) {
    update(client_ ? client_->checkpoint(saved) : 0);
}

OpenUnit *Placement::offer() const {
    return client_ ? unit_set_.find(client_->grant().target) : nullptr;
}

void Placement::commit() {
    update(client_ ? client_->commit() : 0);
}

void Placement::refuse() {
    update(client_ ? client_->refuse() : 0);
}

void Placement::acquire_again() {
    must_choose_ = true;
    acquire();
}

void Placement::hint(const hetsched_hint &hint) {
    if (client_) {
        client_->hint(hint);
    }
}

void Placement::release() {
    if (client_) {
        client_->release();
    }
}

} // namespace hetsched::detail
