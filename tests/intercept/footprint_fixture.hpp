// SPDX-License-Identifier: MIT
// A host with a unit for each made-up card.
#pragma once

#include "memory_user.hpp"

#include "client/connection.hpp"
#include "support/host.hpp"

#include <gtest/gtest.h>

namespace hetsched::test {

using namespace std::chrono_literals;
using support::eventually;

class FootprintTest : public testing::Test {
  protected:
    FootprintTest() { add_units(); }
    ~FootprintTest() override {
        for (const DriverProcess &process : driver.processes) {
            EXPECT_FALSE(process.misused);
            EXPECT_EQ(process.lost, process.restore_fails);
        }
        driver.destroy();
    }

    /// Starting hetsched-ctl is slow in a guest.
    void add_units() const {
        for (std::size_t card = 0; card < card_count; ++card) {
            auto unit = detail::sized<hetsched_unit>();
            unit.kinds = 1U << HETSCHED_KIND_CUDA | 1U << HETSCHED_KIND_OPENCL;
            unit.memory = card_size;
            detail::set_text(unit.name, "card" + std::to_string(card));
            detail::set_text(unit.identity, driver.device(card).id.uuid);
            ASSERT_EQ(detail::connect_shared().connection->call(HETSCHED_UNIT_ADD, &unit), 0);
        }
    }

    void set(const std::string &option, const std::string &value) const {
        host.must({"unit", "set", "card0", option, value});
    }

    void limit(const std::string &size) const {
        host.must({"limit", "--user", std::to_string(getuid()), "--memory", size});
    }

    static std::vector<hetsched_footprint> footprints(const MemoryUser &user) {
        std::vector<hetsched_footprint> all;
        if (const auto connection = detail::connect_shared().connection) {
            connection->list(HETSCHED_LIST_FOOTPRINTS, all);
        }
        std::erase_if(all, [&](const auto &one) { return one.pid != user.process().pid(); });
        return all;
    }

    static hetsched_footprint listed(const MemoryUser &user) {
        const auto all = footprints(user);
        return all.empty() ? hetsched_footprint{} : all.front();
    }

    [[nodiscard]] static bool counts(const MemoryUser &user, std::uint64_t bytes) {
        return eventually([&] {
            const hetsched_footprint one = listed(user);
            return one.id != 0 && one.bytes == bytes;
        });
    }

    [[nodiscard]] static bool shows(const MemoryUser &user, std::uint32_t flag) {
        return eventually([&] { return (listed(user).flags & flag) != 0; });
    }

    /// Gives the order, and does not wait.
    static void order_park(const MemoryUser &user, std::uint32_t flags = 0) {
        auto target = detail::sized<hetsched_target>();
        target.flags = flags;
        target.task = listed(user).id;
        ASSERT_EQ(detail::connect_shared().connection->call(HETSCHED_PARK, &target), 0);
    }

    static void park(const MemoryUser &user) {
        order_park(user);
        ASSERT_TRUE(shows(user, HETSCHED_FOOTPRINT_PARKED));
    }

    /// For what must not happen: long enough that it otherwise would, on a machine with no load.
    static void give_it_time() { std::this_thread::sleep_for(250ms); }

    static std::size_t lines(const MemoryUser &user) {
        return std::ranges::count(user.process().err(), '\n');
    }

    support::Host host;
    Driver &driver = Driver::create();
};

} // namespace hetsched::test
