// SPDX-License-Identifier: MIT
// A program that knows nothing of hetsched joins a queue.
#include "scenarios.hpp"

#include "hetsched-ctl/common/command.hpp"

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

Unmodified unmodified(Stage &stage, Jobs &jobs) {
    stage.announce(
        fmt::format("3 of 3, an unmodified program: clpeak beside a search on {}", stage.device()));
    constexpr double endless = 3e15;
    const Job &search = jobs.start(Program::md5, endless, stage.device());
    const auto clpeak = support::Process::spawn(
        {support::program("hetsched-ctl"), "run", "--stats", "--", "clpeak", "--kernel-latency"});
    for (; clpeak.running(); stage.pause()) {
        stage.show(stage.snapshot(), {"  hetsched-ctl run --stats -- clpeak --kernel-latency"});
    }
    jobs.cancel(search);

    const support::Result result = clpeak.finish();
    if (result.status != 0) {
        ctl::fail("clpeak ended with status {}: {}", result.status, result.err);
    }
    return {line_from(result.out, "Kernel launch latency"), line_from(result.err, "held ")};
}

} // namespace hetsched::demo
