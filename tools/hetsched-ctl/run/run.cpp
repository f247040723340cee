// SPDX-License-Identifier: MIT
// hetsched-ctl run
#include "client/connection.hpp"
#include "control/command.hpp"
#include "control/format.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/enable/loader.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/run/placement.hpp"
#include "hetsched-ctl/run/process.hpp"
#include "intercept/cuda/shim_setup.hpp"
#include "intercept/environment.hpp"
#include "intercept/run_stats.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <random>

namespace hetsched::ctl {
namespace {

using intercept::RunStats;

int parse_nice(const std::string &option, const std::string &value) {
    const char *end = value.data() + value.size();
    const bool plus = value.starts_with('+') && !value.starts_with("+-");
    int level = 0;
    const auto parsed = std::from_chars(value.data() + (plus ? 1 : 0), end, level);
    if (parsed.ec != std::errc() || parsed.ptr != end || level < -20 || level > 19) {
        fail_usage("{} is {}; give a whole number from -20 to 19", option, quote(value));
    }
    return level;
}

std::string parse_name(const std::string &option, const std::string &value) {
    if (value.empty() || value.size() >= HETSCHED_NAME_LEN) {
        fail_usage("{} has {} bytes; give it 1 to {}", option, value.size(), HETSCHED_NAME_LEN - 1);
    }
    return value;
}

/// The absolute path of a library that is injected into the program.
std::string interceptor_path(std::string_view name) {
    std::string path = private_file(name);
    if (path.find(':') != std::string::npos) {
        fail("{} cannot go in a list of paths; move it to a folder with no colon in its name",
             quote(path));
    }
    return path;
}

/// Puts our entries first in a list of libraries, in place of an outer `run`'s.
void put_first(const char *variable, std::string layers) {
    const char *before = getenv(variable);
    for (std::string_view rest = before != nullptr ? before : ""; !rest.empty();) {
        const std::string_view one = rest.substr(0, rest.find(':'));
        rest.remove_prefix(std::min(rest.size(), one.size() + 1));
        if (!one.empty() && !one.substr(one.rfind('/') + 1).starts_with(intercept::layer_file)) {
            layers.append(":").append(one);
        }
    }
    setenv(variable, layers.c_str(), 1);
}

/// Once OCL_ICD_FILENAMES is set, ocl-icd 2.3.5 ignores the path of an .icd file in
/// OCL_ICD_VENDORS. It still takes the name of the driver that is in the file.
void resolve_vendors_file() {
    const char *value = getenv("OCL_ICD_VENDORS");
    const std::filesystem::path file = value != nullptr ? value : "";
    if (std::string driver; file.has_parent_path() && file.extension() == ".icd" &&
                            std::getline(std::ifstream(file), driver) && !driver.empty()) {
        setenv("OCL_ICD_VENDORS", driver.c_str(), 1);
    }
}

/// Returns the shim's folder, if there is one.
std::string arrange_interceptors() {
    const std::string layer = interceptor_path(intercept::layer_file);
    // The first layer is nearest to the driver, so it also sees what the other layers launch.
    put_first("OPENCL_LAYERS", layer);
    put_first("OCL_ICD_LAYERS", layer); // its name in ocl-icd 2.2.14
    put_first(intercept::drivers_variable, layer + ':' + layer + intercept::sentinel_suffix);
    resolve_vendors_file();
    try {
        if (const std::string driver = intercept::cuda::find_driver(); !driver.empty()) {
            return intercept::cuda::set_up_shim(interceptor_path(intercept::shim_file), driver);
        }
    } catch (const std::runtime_error &error) {
        if (access(shim_link, R_OK) != 0) { // or `enable` has seen to it
            print_message(fmt::format("CUDA work will not be scheduled: {}", error.what()));
        }
    }
    return {};
}

std::uint64_t random_id() {
    std::random_device entropy;
    return std::uniform_int_distribution<std::uint64_t>(1)(entropy);
}

/// Makes the program and its descendants one job. A `run` inside another stays in the outer job.
void join_job() {
    if (const char *outer = getenv(intercept::job_variable); outer != nullptr && *outer != '\0') {
        return;
    }
    setenv(intercept::job_variable, std::to_string(random_id()).c_str(), 1);
}

/// The value of intercept::memory_variable.
struct RunLimit {
    std::uint64_t bytes = 0;
    std::uint64_t id = 0;
};

std::optional<RunLimit> limit_in_environment() {
    const char *value = getenv(intercept::memory_variable);
    const std::string_view text = value != nullptr ? value : "";
    const char *end = text.data() + text.size();
    RunLimit limit;
    const char *colon = std::from_chars(text.data(), end, limit.bytes).ptr;
    const bool valid = limit.bytes != 0 && colon != end && *colon == ':' &&
                       std::from_chars(colon + 1, end, limit.id).ptr == end && limit.id != 0;
    return valid ? std::optional(limit) : std::nullopt;
}

/// A `run` inside another keeps the outer id, or several such could together pass the outer limit.
void limit_memory(std::uint64_t bytes) {
    const RunLimit outer = limit_in_environment().value_or(RunLimit{bytes, random_id()});
    if (bytes > outer.bytes) {
        print_message(fmt::format("--memory cannot raise an outer run's limit, which stays at {}",
                                  size_text(outer.bytes)));
    }
    const std::string value = fmt::format("{}:{}", std::min(bytes, outer.bytes), outer.id);
    setenv(intercept::memory_variable, value.c_str(), 1);
}

void check_for_host() {
    // Make a relative socket path absolute, because the program may change its working directory.
    const std::string setting(detail::host_setting());
    if (!setting.empty() && setting != "kernel" && setting != "embedded" && setting[0] != '/') {
        const std::unique_ptr<char, void (*)(void *)> here(getcwd(nullptr, 0), free);
        const std::string whole = here ? fmt::format("{}/{}", here.get(), setting) : setting;
        constexpr std::size_t longest_socket_path = 107;
        if (whole.size() <= longest_socket_path) {
            setenv("HETSCHED_HOST", whole.c_str(), 1);
        }
    }
    const detail::Connected host = detail::connect_shared();
    if (host.connection) {
        unsetenv(intercept::no_host_variable);
    } else {
        print_message(host.problem + ". Running unscheduled until then.");
        setenv(intercept::no_host_variable, "1", 1);
    }
}

void print_stats(const RunStats &stats) {
    const auto seconds = [](std::uint64_t ns) { return static_cast<double>(ns) / 1e9; };
    const std::uint64_t launches = stats.launches;
    const std::uint64_t unscheduled = stats.unscheduled;
    print_message(fmt::format("held {:.3f} s, waited {:.3f} s, {} {}{}, {}", seconds(stats.held_ns),
                              seconds(stats.waited_ns), launches,
                              launches == 1 ? "launch" : "launches",
                              unscheduled != 0 ? fmt::format(" ({} unscheduled)", unscheduled) : "",
                              counted(stats.grants, "turn")));
}

void run_program(const Arguments &arguments) {
    const auto increment = arguments.parsed("--nice", parse_nice);
    const auto name = arguments.parsed("--name", parse_name);
    const auto memory = arguments.parsed("--memory", parse_memory_limit);
    if (arguments.command.empty()) {
        fail_usage("there is nothing to run; write `hetsched-ctl run -- COMMAND...`");
    }
    if (memory) {
        limit_memory(*memory);
    }
    if (arguments.has("--on")) {
        place_program(arguments.at("--on"), limit_in_environment().value_or(RunLimit()).bytes);
    }
    const std::string shim_folder = arrange_interceptors();
    if (increment && setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + *increment) != 0) {
        fail("cannot lower the nice level: {}; run this as root, or give --nice 0 to 19",
             std::strerror(errno));
    }
    if (name) {
        setenv(intercept::name_variable, name->c_str(), 1);
    }
    join_job();
    check_for_host();

    if (!arguments.has("--stats")) {
        exec_program(arguments.command, shim_folder);
    }
    RunStats &outer = RunStats::inherited();
    const RunStats &stats = RunStats::create();
    const int status = supervise(arguments.command, shim_folder);
    print_stats(stats);
    outer.add(stats);
    exit_with_status(status);
}

} // namespace

Command run_command() {
    return {
        .name = "run",
        .summary = "Schedule an unmodified OpenCL or CUDA program",
        .options = {{"--on", "auto|UNIT", "Start it on that card, or where it should finish first"},
                    {"--memory", "SIZE", "Limit its processes' memory on each card, as in 8G"},
                    {"--nice", "N", "Add N to its nice level, as nice(1) does"},
                    {"--name", "NAME", "What status calls it. Default: the program's name"},
                    {"--stats", nullptr, "Print time held and waited, and launches"}},
        .run = run_program,
        .takes_command = true};
}

} // namespace hetsched::ctl
