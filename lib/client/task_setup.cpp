// SPDX-License-Identifier: MIT
// How a TaskClient finds its host, and tells it where the task may run.
#include "client/task_client.hpp"

#include <cerrno>

namespace hetsched::detail {
namespace {

std::string no_such_unit(const std::string &wanted, const CachedConnection &cached) {
    std::string names;
    for (const hetsched_unit &unit : cached.units) {
        names.append(names.empty() ? "" : ", ").append(text(unit.name));
    }
    const bool embedded = cached.connection->kind() == HostKind::embedded;
    return "no unit has the name or kind \"" + wanted + "\": the host" +
           (embedded ? " inside this process" : "") + " has " + (names.empty() ? "none" : names) +
           (embedded ? "; choose one of those, or start `hetsched-ctl serve` and add it there"
                     : "; add it with `hetsched-ctl unit scan` or `hetsched-ctl unit add`");
}

} // namespace

const std::string &TaskClient::target() const {
    return pinned_.empty() ? request_.wanted : pinned_;
}

int TaskClient::fail(int error) {
    problem_ =
        error == -ENODEV && cached_.connection ? no_such_unit(target(), cached_) : explain(error);
    return error;
}

int TaskClient::connect() {
    // A task that has lost a shared host, or met one that was late to answer, waits for it to
    // return, and starts no private one.
    Connected host = connector_(!started_ && !host_was_late_ && !in_outage(request_.wanted));
    if (!host.connection) {
        problem_ = host.problem;
        return is_out_of_files(host.error) ? host.error : -EHOSTDOWN;
    }
    adopt(std::move(host.connection));
    return 0;
}

/// Fills in where the task may run, from the host's units.
int TaskClient::choose_units(hetsched_setup &setup) {
    if (request_.filter_units) {
        std::vector<hetsched_unit> units = cached_.units;
        request_.filter_units(units);
        units.resize(std::min<std::size_t>(units.size(), HETSCHED_SETUP_UNITS));
        std::ranges::transform(units, setup.units, &hetsched_unit::id);
        std::ranges::copy(request_.affinity, setup.affinity);
        return units.empty() ? -ENODEV : 0;
    }

    const auto named = std::ranges::find_if(
        cached_.units, [&](const hetsched_unit &unit) { return text(unit.name) == target(); });
    if (named != cached_.units.end()) {
        setup.units[0] = named->id;
        std::fill_n(setup.affinity, kind_names.size(), 1);
    } else if (const auto kind = parse_kind(target()); kind && pinned_.empty()) {
        setup.affinity[*kind] = 1;
    } else {
        return -ENODEV;
    }
    return 0;
}

int TaskClient::set_up() {
    if (const int error = cached_.connection ? 0 : connect()) {
        return error;
    }
    Connection &host = *cached_.connection;
    cached_.target.clear();

    auto info = sized<hetsched_info>();
    auto setup = sized<hetsched_setup>();
    setup.flags = request_.can_save ? HETSCHED_SETUP_OFFERS | HETSCHED_SETUP_EVICTION : 0;
    setup.memory = request_.memory;
    set_text(setup.name, request_.name.empty() ? program_invocation_short_name : request_.name);

    int error = host.call(HETSCHED_INFO, &info);
    error = error != 0 ? error : host.list(HETSCHED_LIST_UNITS, cached_.units);
    if (error == 0 && request_.note_units != nullptr && host.kind() != HostKind::embedded) {
        request_.note_units(cached_.units);
    }
    if (error == 0 && (info.state & HETSCHED_HOST_OFF) != 0) {
        error = -ESHUTDOWN;
    }
    features_ = info.features;
    if (request_.job != 0 && (info.features & HETSCHED_FEATURE_OVERLAP) != 0) {
        setup.flags |= HETSCHED_SETUP_OVERLAP;
        setup.job = request_.job;
    }
    error = error != 0 ? error : choose_units(setup);
    error = error != 0 ? error : host.call(HETSCHED_SETUP, &setup);
    if (error != 0) {
        return fail(error);
    }
    cached_.task = setup.id;
    for (hetsched_hint hint :
         request_.history ? request_.history() : std::vector<hetsched_hint>()) {
        hint.size = sizeof hint;
        host.call(HETSCHED_HINT, &hint);
    }
    // Without the page, each checkpoint asks the host: slower, but still correct.
    host.map();
    if (!request_.filter_units) {
        cached_.target = target();
    }
    return 0;
}

} // namespace hetsched::detail
