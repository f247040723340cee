// SPDX-License-Identifier: MIT
// Runs containers with podman and runc, from a root folder that it builds. The test's process gets
// a mount namespace with an empty /run, so the machine's CDI files and containers are not touched.
#pragma once

#include "intercept/opener.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace hetsched::test {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

inline constexpr const char *gate_device = "--device=hetsched.org/gate=all";
inline constexpr const char *nvidia_device = "--device=nvidia.com/gpu=all";

/// Has a private /run, or skips the test.
class WithOwnRun : public WithOpener {
  protected:
    void SetUp() override;
    void TearDown() override;

    /// Until the test ends.
    void cover_with_tmpfs(const std::string &folder);

  private:
    Words covered_;
};

/// The root folder has /bin/opener, /bin/cat and their libraries, but no shell and no driver.
class Podman : public WithOwnRun {
  protected:
    void SetUp() override;
    void TearDown() override;

    /// Copies a file to that path in the root folder.
    void add_file(const std::string &from, const std::string &path) const;
    /// The same, with the libraries that it needs, except for a CUDA driver.
    void add_program(const std::string &from, const std::string &path) const;
    void add_libraries(const std::string &from) const;
    void add_text(const std::string &path, const std::string &text) const;

    /// Saves what `hetsched-ctl cdi` prints.
    void write_cdi_file() const;

    /// Describes nvidia.com/gpu=all as NVIDIA's toolkit does: `driver` is mounted by its versioned
    /// name, and a hook writes a file in /etc/ld.so.conf.d and runs ldconfig. As a prestart hook,
    /// it does the mounting too, as for Docker's --gpus. With `prefers_compat`, a compatibility
    /// driver in the image comes first if it has NVIDIA's note.
    void describe_nvidia(const std::string &driver, const std::string &stage = "createContainer",
                         bool prefers_compat = false) const;

    [[nodiscard]] Words podman(const Words &arguments) const;
    [[nodiscard]] Words container(const Words &flags, const Words &command) const;
    [[nodiscard]] Result run_in(const Words &flags, const Words &command) const;

    /// Expects the command to print `out` and no warning. Returns whether the unit gave it a turn.
    [[nodiscard]] bool is_scheduled(const Words &flags, const Words &command,
                                    const std::string &unit = "card",
                                    const std::string &out = "10\n") const;

    /// What the hook has to say.
    [[nodiscard]] std::string report(const Words &flags) const;

    static inline const Words launch_cuda{"/bin/opener", "cuda", "libcuda.so.1"};
    const support::TempDir scratch;
    const std::string root = scratch.file("root");
    const std::string cgroup = '/' + fs::path(scratch.path()).filename().string();

  private:
    bool has_started_ = false;
};

/// Runs a program, and throws unless it succeeds. Returns its output.
std::string must_run(const Words &command);

} // namespace hetsched::test
