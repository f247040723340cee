// SPDX-License-Identifier: MIT
#include "hetsched-ctl/doctor/routes.hpp"

#include "base/spawn.hpp"
#include "base/text.hpp"
#include "control/host.hpp"
#include "hetsched-ctl/doctor/pam_environment.hpp"
#include "hetsched-ctl/doctor/probe.hpp"
#include "hetsched-ctl/enable/loader.hpp"
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/start_up/child_job.hpp"

#include <fcntl.h>

#include <cstring>
#include <filesystem>
#include <sstream>

namespace hetsched::ctl {
namespace {

using Words = std::vector<std::string>;

constexpr const char *enable_again = "run `sudo hetsched-ctl enable` again";

/// A way to start a program.
struct Route {
    std::string name;
    Words prefix{};
    /// What to do if an OpenCL program gets no layer.
    std::string opencl_remedy = enable_again;
    /// Why it cannot be tried, and then any remedy; else empty.
    std::string obstacle{};
};

/// The probe is to ask the host that we ask, from any folder.
Words with_our_host(Words command, std::string_view option) {
    if (const std::string host(detail::host_setting()); !host.empty()) {
        command.push_back(
            fmt::format("{}HETSCHED_HOST={}", option,
                        host == "kernel" ? host : std::filesystem::absolute(host).string()));
    }
    return command;
}

/// The first setting counts, and Debian includes the drop-ins first.
bool sshd_uses_pam(const Root &root) {
    std::string text;
    for (const std::string &name : root.list("/etc/ssh/sshd_config.d")) {
        text += name.ends_with(".conf")
                    ? root.read("/etc/ssh/sshd_config.d/" + name).value_or("") + '\n'
                    : "";
    }
    const std::optional<std::string> main = root.read("/etc/ssh/sshd_config");
    text += main.value_or("");
    std::ranges::replace(text, '=', ' ');
    std::istringstream lines(text);
    for (std::string line, key, value; std::getline(lines, line);) {
        if (std::istringstream(line) >> key >> value && strcasecmp(key.c_str(), "UsePAM") == 0) {
            return strcasecmp(value.c_str(), "no") != 0;
        }
    }
    return !main;
}

Route pam_route(const Root &root, const std::string &name, const Words &services) {
    Route route{name, {"env", "-i"}};
    const auto service = std::ranges::find_if(services, [&](const std::string &one) {
        return root.has("/etc/pam.d/" + one) || root.has("/usr/lib/pam.d/" + one);
    });
    if (service == services.end()) {
        route.obstacle = fmt::format("there is no /etc/pam.d/{}", services.front());
        return route;
    }
    bool uses_pam = true;
    try {
        uses_pam = *service != "sshd" || sshd_uses_pam(root);
    } catch (const std::runtime_error &) { // NOLINT(bugprone-empty-catch): only root may read it
    }
    try {
        if (uses_pam) {
            std::ranges::move(pam_environment(*service), std::back_inserter(route.prefix));
        } else {
            route.opencl_remedy = "set `UsePAM yes` in /etc/ssh/sshd_config";
        }
    } catch (const std::runtime_error &error) {
        route.obstacle = error.what();
    }
    route.prefix = with_our_host(route.prefix, "");
    return route;
}

Route systemd_route(const Root &root, bool of_user) {
    Route route{of_user ? "a user service" : "a systemd service",
                with_our_host({"systemd-run", of_user ? "--user" : "--system", "--quiet", "--wait",
                               "--pipe", "--collect", "--no-ask-password"},
                              "--setenv="),
                of_user ? "run `systemctl --user daemon-reload`"
                        : fmt::format("{}, and `systemctl daemon-reload`", enable_again)};
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (!root.has("/run/systemd/system")) {
        route.obstacle = "systemd is not running";
    } else if (!of_user && geteuid() != 0) {
        route.obstacle = "only root can start one; run `sudo hetsched-ctl doctor`";
    } else if (of_user && (runtime == nullptr || !root.has(fmt::format("{}/bus", runtime)))) {
        route.obstacle = "this session has no user manager";
    }
    return route;
}

std::vector<Route> list_routes(const Root &root) {
    return {{"this shell", {}, "log in again, and see that no start-up file sets OPENCL_LAYERS"},
            {"an empty environment", with_our_host({"env", "-i"}, ""),
             "OpenCL needs its variables, so pass them on or use `hetsched-ctl run`"},
            pam_route(root, "ssh", {"sshd"}),
            pam_route(root, "sudo", {"sudo"}),
            pam_route(root, "cron", {"cron", "crond"}),
            systemd_route(root, false),
            systemd_route(root, true)};
}

/// What the command printed; nothing if it did not end.
std::optional<std::string> output_of(const Words &command) {
    ChildJob child([&] {
        const Fd null(open("/dev/null", O_RDONLY | O_CLOEXEC));
        const detail::Captured run = detail::capture([&](int pipe) {
            return detail::spawn(command, {.input = null.get(), .output = pipe, .errors = pipe});
        });
        return run.error != 0 ? fmt::format("{}: {}", command[0], std::strerror(-run.error))
                              : run.output;
    });
    return child.wait(std::chrono::seconds(probe::most_seconds + 10)) ? child.answer()
                                                                      : std::nullopt;
}

std::string cuda_remedy(const Root &root, const std::string &file) {
    if (file == first_cached_cuda(root)) {
        return enable_again;
    }
    return fmt::format("take {} out of LD_LIBRARY_PATH, or use `hetsched-ctl run`",
                       parent_of(file));
}

Finding try_route(const Root &root, const Route &route, const std::string &program, bool is_cuda) {
    Words command = route.prefix;
    command.insert(command.end(), {program, is_cuda ? "cuda" : "opencl"});
    const std::string output = output_of(command).value_or("");
    const auto said = [&](std::string_view verdict) -> std::optional<std::string> {
        const std::size_t at = output.find(verdict);
        if (at == std::string::npos) {
            return std::nullopt;
        }
        std::string_view rest = std::string_view(output).substr(at + verdict.size());
        return std::string(detail::take_line(rest));
    };
    Finding finding{false, fmt::format("{} from {}", is_cuda ? "CUDA" : "OpenCL", route.name), ""};
    if (said(probe::scheduled)) {
        finding.ok = true;
        finding.what = "a launch was scheduled";
    } else if (const auto file = said(probe::not_intercepted)) {
        finding.what = is_cuda ? fmt::format("it gets {} and not the shim; {}", *file,
                                             cuda_remedy(root, *file))
                               : fmt::format("{} loads no layer; {}", *file, route.opencl_remedy);
    } else if (said(probe::no_task)) {
        finding.what = "the host saw no task; see that scheduling is on, and that the host has the "
                       "first device as a unit";
    } else if (const auto cause = said(probe::failed)) {
        finding.what = fmt::format("the launch failed: {}; check the driver, and the device's "
                                   "permissions",
                                   *cause);
    } else if (std::string_view rest = detail::trimmed(output); rest.empty()) {
        finding.what =
            fmt::format("the launch crashed or hung; try `{} {}` by hand", program, command.back());
    } else {
        finding.tried = false;
        finding.what = detail::take_line(rest);
    }
    return finding;
}

Finding check_enabled(const Root &root) {
    const std::string first = first_cached_cuda(root);
    if (!root.has(loader_drop_in)) {
        return {false, "enable",
                "only programs under `hetsched-ctl run` are scheduled; to schedule all, run `sudo "
                "hetsched-ctl enable`"};
    }
    if (!root.has(machine_shim) || !root.has(machine_layer)) {
        return {false, "enable",
                fmt::format("files are missing in {}; {}", HETSCHED_LOADER_FOLDER, enable_again)};
    }
    if (!first.empty() && (first != shim_link || !root.has(driver_link))) {
        return {false, "enable", fmt::format("the CUDA driver has changed; {}", enable_again)};
    }
    return {true, "enable", "programs are scheduled with no prefix"};
}

std::vector<Finding> try_routes(const Root &root, std::uint32_t kinds) {
    if ((kinds & (1U << HETSCHED_KIND_CUDA | 1U << HETSCHED_KIND_OPENCL)) == 0) {
        return {
            {false, "launches", "they need a host with a unit for a CUDA or OpenCL device", false}};
    }
    std::vector<Finding> findings;
    const std::string program = private_file(probe::program);
    for (const Route &route : list_routes(root)) {
        if (!route.obstacle.empty()) {
            findings.push_back({false, "launches from " + route.name, route.obstacle, false});
            continue;
        }
        for (const unsigned kind : {HETSCHED_KIND_CUDA, HETSCHED_KIND_OPENCL}) {
            if ((kinds & 1U << kind) != 0) {
                findings.push_back(try_route(root, route, program, kind == HETSCHED_KIND_CUDA));
            }
        }
    }
    return findings;
}

} // namespace

std::vector<Finding> check_routes(std::uint32_t kinds) {
    std::vector<Finding> findings;
    try {
        const Root root("/");
        findings.push_back(check_enabled(root));
        if (root.has(loader_drop_in)) {
            std::ranges::move(try_routes(root, kinds), std::back_inserter(findings));
        }
    } catch (const std::runtime_error &error) {
        findings.push_back({false, "launches", error.what(), false});
    }
    return findings;
}

} // namespace hetsched::ctl
