// SPDX-License-Identifier: MIT
// Part 3: an unmodified program is scheduled through `hetsched-ctl run`.
#include "scenarios.hpp"

#include "control/errors.hpp"

namespace hetsched::demo {
namespace {

/// From `start` to the end of its line.
std::string line_from(const std::string &text, std::string_view start) {
    const std::size_t at = text.rfind(start);
    if (at == std::string::npos) {
        ctl::fail("clpeak did not say '{}', but: {}", start, text);
    }
    return text.substr(at, text.find('\n', at) - at);
}

} // namespace

UnmodifiedResult unmodified(DemoHost &host, Jobs &jobs) {
    host.begin_part(
        fmt::format("3 of 3, an unmodified program: clpeak beside a search on {}", host.device()));
    constexpr double endless = 3e15;
    const Job &search = jobs.start(Program::md5, endless, host.device());
    const auto clpeak = support::Process::spawn(
        {support::program("hetsched-ctl"), "run", "--stats", "--", "clpeak", "--kernel-latency"});
    for (; clpeak.running(); host.pause()) {
        host.show(host.snapshot(), {"  hetsched-ctl run --stats -- clpeak --kernel-latency"});
    }
    jobs.cancel(search);

    const support::Result result = clpeak.finish();
    if (result.status != 0) {
        ctl::fail("clpeak ended with status {}: {}", result.status, result.err);
    }
    return {line_from(result.out, "Kernel launch latency"), line_from(result.err, "held ")};
}

} // namespace hetsched::demo
