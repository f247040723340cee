// SPDX-License-Identifier: MIT
// Any bytes are either refused with their place, or give a workload that can be planned.
#include "plan/check.hpp"
#include "plan/planners.hpp"
#include "plan/read.hpp"

#include <cstdlib>

// cgraph keeps some of what it has parsed before a syntax error.
extern "C" const char *__lsan_default_suppressions() {
    return "leak:libcgraph\nleak:libcdt\n";
}

extern "C" int LLVMFuzzerTestOneInput(const char *bytes, std::size_t size) {
    using namespace hetsched::plan;
    for (const Platform &platform : {Platform{}, Platform{.processors = 2, .bandwidth = 100}}) {
        Workload workload;
        try {
            workload = read_workload({bytes, size}, "file", platform).workload;
        } catch (const InputError &error) {
            if (!std::string_view(error.what()).starts_with("file:")) {
                std::abort();
            }
            continue;
        }
        validate(workload);
        if (workload.tasks == 0 || !check(workload, migheft(workload)).empty()) {
            std::abort();
        }
    }
    return 0;
}
