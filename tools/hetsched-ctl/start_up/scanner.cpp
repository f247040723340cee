// SPDX-License-Identifier: MIT
#include "hetsched-ctl/start_up/scanner.hpp"

#include "hetsched-ctl/start_up/direct_scan.hpp"

#include <cstring>
#include <sstream>

namespace hetsched::ctl {
namespace {

using detail::MachineScan;

/// The number of units, the units, and then each problem with a zero byte after it.
std::string encode_scan(const MachineScan &scan) {
    const std::size_t count = scan.units.size();
    std::string bytes(reinterpret_cast<const char *>(&count), sizeof count);
    bytes.append(reinterpret_cast<const char *>(scan.units.data()), count * sizeof(hetsched_unit));
    for (const std::string &problem : scan.problems) {
        bytes.append(problem).push_back('\0');
    }
    return bytes;
}

MachineScan decode_scan(const std::string &bytes) {
    std::istringstream in(bytes);
    std::size_t count = 0;
    in.read(reinterpret_cast<char *>(&count), sizeof count);
    MachineScan scan{std::vector<hetsched_unit>(count), {}};
    for (hetsched_unit &unit : scan.units) {
        in.read(reinterpret_cast<char *>(&unit), sizeof unit);
    }
    for (std::string problem; std::getline(in, problem, '\0');) {
        scan.problems.push_back(problem);
    }
    return scan;
}

MachineScan without_drivers(const char *problem) {
    MachineScan scan = detail::scan_without_drivers();
    scan.problems.emplace_back(problem);
    return scan;
}

} // namespace

MachineScan Scanner::scan(ChildJob::Clock::duration patience, const std::stop_token &stop) {
    if (child_ && !given_up_ && child_->age() > limit_ && !child_->has_ended()) {
        child_->kill();
        given_up_ = true;
        limit_ *= 2;
    }
    // No new child starts beside one that cannot be killed.
    if (!child_ || (given_up_ && child_->has_ended())) {
        child_.emplace([] { return encode_scan(scan_drivers_directly()); });
        given_up_ = false;
    }
    if (!child_->wait(patience, stop) || given_up_) {
        return without_drivers("a CUDA or OpenCL driver does not answer; see whether nvidia-smi "
                               "and clinfo hang too, and what `dmesg` says");
    }
    const std::optional<std::string> answer = child_->answer();
    child_.reset();
    return answer ? decode_scan(*answer)
                  : without_drivers("the process that asks the CUDA and OpenCL drivers has failed; "
                                    "try nvidia-smi and clinfo, and check `ulimit -u`");
}

} // namespace hetsched::ctl
