// SPDX-License-Identifier: MIT
// For `make gpu-check`: the batch planners on a card, against the tuned CPU code.
#include "support/matrices.hpp"

#include <hetsched/units.hpp>

#include <cstdio>
#include <cstdlib>

namespace {

using namespace hetsched;
using namespace plan::batch;

constexpr double wanted_speed_up = 10;

template <typename Work> double seconds(Work work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// This also leaves the device code compiled.
bool agrees_on_ties(const std::string &device, unsigned matrices, std::size_t tasks) {
    for (unsigned seed = 0; seed < matrices; ++seed) {
        const test::Times times = test::awkward(tasks, 1 + seed * 37 % 300, seed);
        for (const Rule rule : test::rules) {
            if (schedule_on(device, rule, times.matrix()).schedule !=
                schedule(rule, times.matrix())) {
                std::printf("%s: rule %d differs on matrix %u\n", device.c_str(),
                            static_cast<int>(rule), seed);
                return false;
            }
        }
    }
    return true;
}

struct Seconds {
    double cpu = 0;
    double card = 0; ///< the upload included
};

bool agrees_on_sufferage(const std::string &device, const test::Times &times, const char *name,
                         Seconds &total) {
    Schedule on_cpu;
    Schedule on_card;
    const double cpu = seconds([&] { on_cpu = schedule(Rule::sufferage, times.matrix()); });
    const double card =
        seconds([&] { on_card = schedule_on(device, Rule::sufferage, times.matrix()).schedule; });
    std::printf("Sufferage, %zux%zu %s: %s schedule; CPU %.3f s, %s %.3f s, %.1f times faster\n",
                times.tasks, times.machines, name, on_card == on_cpu ? "the same" : "ANOTHER", cpu,
                device.c_str(), card, cpu / card);
    total = {total.cpu + cpu, total.card + card};
    return on_card == on_cpu;
}

} // namespace

int main() try {
    const std::vector<UnitInfo> all = units();
    const auto card = std::ranges::find_if(
        all, [](const UnitInfo &unit) { return unit.name.starts_with("gpu"); });
    if (card == all.end()) {
        std::puts("there is no GPU among the units");
        return 77;
    }
    const bool real = std::getenv("HETSCHED_GPU_DOUBLE") == nullptr;
    bool good = agrees_on_ties(card->name, real ? 3 * test::awkward_styles : 3, real ? 700 : 6);
    Seconds total;
    for (const bool consistent : {true, false}) {
        const auto times = test::range_based(real ? 32768 : 12, real ? 1024 : 40, consistent);
        const char *name = consistent ? "consistent" : "inconsistent";
        good = agrees_on_sufferage(card->name, times, name, total) && good;
    }
    if (real) {
        std::printf("Both together: %.1f times faster; the target is %.0f\n",
                    total.cpu / total.card, wanted_speed_up);
        good = good && total.cpu >= wanted_speed_up * total.card;
    }
    return good ? 0 : 1;
} catch (const std::exception &error) {
    std::printf("%s\n", error.what());
    return 1;
}
