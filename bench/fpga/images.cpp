// SPDX-License-Identifier: MIT
// Useful time on the simulated FPGA, when loading an image takes 300 ms.
#include "bench/fixture.hpp"
#include "examples/factor_fpga.hpp"
#include "examples/md5_fpga.hpp"
#include "support/fpga_job.hpp"

#include <atomic>
#include <utility>

namespace hetsched::bench {
namespace {

struct SharedTotals {
    std::atomic<Time::rep> useful[2];
    std::atomic<std::uint64_t> loads;
};

struct FpgaUse {
    double useful; ///< percent of the time
    double first;  ///< the first task's percentage of that
    double loads;
};

/// Runs a search that finds nothing until `end`, and adds up the time of its steps before then.
Process start_search(bool md5, unsigned task, Time end, const Shared<SharedTotals> &totals) {
    return Process::fork([=, &totals] {
        const examples::md5::Space space({.hash = examples::md5_of("?"), .length = 10});
        std::uint64_t position = 1;
        std::uint64_t loads = 0;
        const auto step = [&](fpga::Device &device) {
            const Time start = now();
            if (start >= end) {
                return false;
            }
            totals->loads +=
                device.reconfigurations() - std::exchange(loads, device.reconfigurations());
            position +=
                md5 ? examples::md5::OnFpga(device, space).scan(position, 5)
                    : examples::wheel::scan_on_fpga(device, UINT64_MAX - 58, position, 1500);
            totals->useful[task] += (std::min(now(), end) - start).count();
            return true;
        };
        test::run_on_fpga(md5 ? examples::md5::fpga_image() : examples::wheel::fpga_image(), step);
        return 0;
    });
}

/// The FPGA starts empty, and the first load counts against it.
FpgaUse share_fpga(const Host &host, bool same_image, Time window, const support::Words &settings) {
    const support::TempDir dir;
    const test::FpgaConfigFile config(dir, test::simulator_section(dir, "300ms"));
    test::add_simulator(host, settings);
    const Shared<SharedTotals> totals;
    const Time end = now() + window;
    const Process first = start_search(true, 0, end, totals);
    const Process second = start_search(same_image, 1, end, totals);
    std::this_thread::sleep_for(window);
    must_finish(first);
    must_finish(second);
    host.must({"unit", "remove", "test-sim"});

    const auto useful = static_cast<double>(totals->useful[0] + totals->useful[1]);
    return {100 * useful / (window / one_ns), 100 * static_cast<double>(totals->useful[0]) / useful,
            static_cast<double>(totals->loads)};
}

void two_images(const Host &host, const Record &record) {
    const FpgaUse plain = share_fpga(host, false, 4s, {"--max-slice", "10ms"});
    const FpgaUse ours = share_fpga(host, false, 40s, {}); // two slices each
    record("", {ours.useful, plain.useful, "10 ms slices", "%", {Target::at_least, 90}});
    record("share", {ours.first, 50, "share asked", "%", {Target::within, 3}});
}

void one_image(const Host &host, const Record &record) {
    const FpgaUse ours = share_fpga(host, true, 4s, {"--max-slice", "500ms"});
    record("loads", {ours.loads, 1, "the first load", "loads", {Target::at_most, 1}});
}

std::vector<Benchmark> fpga_benchmarks() {
    return {{"fpga/two-images", on_serve, two_images}, {"fpga/one-image", on_serve, one_image}};
}

const Suite fpga_suite(fpga_benchmarks);

} // namespace
} // namespace hetsched::bench
