// SPDX-License-Identifier: MIT
#include "intercept/memory/footprint_client.hpp"

#include "intercept/memory/messages.hpp"
#include "intercept/naming.hpp"

namespace hetsched::intercept {

std::optional<FootprintClient> FootprintClient::connect(const Device &device,
                                                        const JobLimit &limit) {
    FootprintClient client;
    client.connection_ = detail::connect_shared().connection;
    detail::Connection *host = client.connection_.get();
    auto info = detail::sized<hetsched_info>();
    std::vector<hetsched_unit> units;
    if (host == nullptr || host->call(HETSCHED_INFO, &info) != 0 ||
        (info.features & HETSCHED_FEATURE_FOOTPRINTS) == 0 ||
        host->list(HETSCHED_LIST_UNITS, units) != 0) {
        return std::nullopt;
    }
    const hetsched_unit *unit = unit_of(device, units);
    if (unit == nullptr) {
        return std::nullopt;
    }

    auto setup = detail::sized<hetsched_setup>();
    setup.flags = HETSCHED_SETUP_FOOTPRINT;
    setup.units[0] = unit->id;
    std::fill_n(setup.affinity, detail::kind_names.size(), 1);
    setup.memory = limit.job != 0 ? limit.bytes : 0;
    setup.job = limit.job;
    detail::set_text(setup.name, task_name());
    const int error = host->call(HETSCHED_SETUP, &setup);
    static std::atomic_flag warned;
    if ((error == -EDQUOT || error == -ENOSPC) && !warned.test_and_set()) {
        say("has its memory on " + std::string(detail::text(unit->name)) +
            " neither counted nor parked for now, because too many processes use it");
    }
    if (error != 0 || host->map() != 0) {
        return std::nullopt;
    }
    client.unit_ = *unit;
    client.id_ = setup.id;
    return client;
}

void FootprintClient::refresh_unit() {
    std::vector<hetsched_unit> units;
    connection_->list(HETSCHED_LIST_UNITS, units);
    if (const auto found = std::ranges::find(units, unit_.id, &hetsched_unit::id);
        found != units.end()) {
        unit_ = *found;
    }
}

std::optional<std::vector<hetsched_footprint>> FootprintClient::neighbours() {
    std::vector<hetsched_footprint> all;
    if (connection_->list(HETSCHED_LIST_FOOTPRINTS, all) != 0) {
        return std::nullopt;
    }
    std::erase_if(all, [&](const hetsched_footprint &other) {
        return other.unit != unit_.id || other.id == id_;
    });
    return all;
}

} // namespace hetsched::intercept
