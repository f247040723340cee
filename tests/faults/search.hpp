// SPDX-License-Identifier: MIT
// hetsched-md5, as a job that uses the C++ API.
#pragma once

#include "faults/job.hpp"
#include "support/files.hpp"

namespace hetsched::faults {

/// Looks for the last of all words of four letters, on a unit of kind "cpu".
inline support::Process start_search() {
    return support::Process::spawn({support::program("hetsched-md5"),
                                    "02c425157ecd32f259548b33402ff6d3", "--length", "4",
                                    "--alphabet", "abcdefghijklmnopqrstuvwxyz", "--on", "cpu"});
}

/// As Job::finish().
inline std::string finish_search(const support::Process &search) {
    const support::Result ended = search.finish(4 * support::default_timeout);
    if (ended.status == 0 && ended.out == "zzzz\n") {
        return correct_result;
    }
    return "status " + std::to_string(ended.status) + ": " + ended.out + ended.err;
}

} // namespace hetsched::faults
