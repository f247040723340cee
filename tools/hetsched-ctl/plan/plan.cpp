// SPDX-License-Identifier: MIT
// hetsched-ctl plan: reads the file, and writes the plan.
#include "control/format.hpp"
#include "control/plan/request.hpp"
#include "hetsched-ctl/plan/progress.hpp"
#include "hetsched-ctl/plan/text.hpp"
#include "hetsched-ctl/plugin.hpp"

#include <hetsched/error.hpp>
#include <sys/stat.h>

#include <cstring>

namespace hetsched::ctl {
namespace {

void check_gantt_path(const std::string &path, const std::string &workload) {
    struct stat output {
    }, input{};
    if (stat(path.c_str(), &output) == 0 && stat(workload.c_str(), &input) == 0 &&
        S_ISREG(output.st_mode) && output.st_dev == input.st_dev && output.st_ino == input.st_ino) {
        fail_usage("--gantt would overwrite the workload {}; name another file", quote(workload));
    }
}

void write_gantt(const std::string &path, const std::string &svg) {
    FILE *file = std::fopen(path.c_str(), "we");
    const bool written =
        file != nullptr && std::fwrite(svg.data(), 1, svg.size(), file) == svg.size();
    if (file == nullptr || std::fclose(file) != 0 || !written) {
        fail("cannot write {}: {}; give --gantt another path", quote(path), std::strerror(errno));
    }
}

PlanReport read_and_plan(const PlanRequest &request, const std::string &file) {
    ProgressLine progress;
    progress.set(file == "-" ? "reading standard input" : "reading");
    return request.run(read_workload_file(file, request.platform()), progress);
}

void plan_and_report(const Arguments &arguments) {
    const std::string &file = arguments.at("FILE");
    const PlanRequest request(arguments);
    if (arguments.has("--gantt")) {
        check_gantt_path(arguments.at("--gantt"), file);
    }
    const PlanReport report = read_and_plan(request, file);
    if (arguments.has("--json")) {
        report.write_json([](std::string_view text) { fmt::print("{}", text); });
    } else {
        print_plan(report);
    }
    if (arguments.has("--gantt")) {
        write_gantt(arguments.at("--gantt"), report.svg());
    }
}

} // namespace

void hetsched_ctl_run(const Arguments &arguments) {
    try {
        plan_and_report(arguments);
    } catch (const plan::InputError &error) {
        throw UsageError(error.what());
    } catch (const Error &error) {
        if (error.code() == Errc::usage) {
            throw UsageError(error.what());
        }
        throw;
    } catch (const std::bad_alloc &) {
        fail("there is not enough memory for this workload; plan it in parts, or for fewer units");
    }
}

} // namespace hetsched::ctl
