// SPDX-License-Identifier: MIT
#include "support/fpga_job.hpp"

#include <hetsched/hetsched.hpp>

#include <sys/stat.h>

namespace hetsched::test {
namespace {

constexpr const char *config_variable = "HETSCHED_FPGA_CONFIG";

struct State {
    std::uint64_t steps = 0;

    void serialize(auto &archive) { archive(steps); }
};

} // namespace

Report run_on_fpga(const fpga::Image &image, const std::function<bool(fpga::Device &)> &step,
                   const Options &options) {
    Task<State> task(image.name);
    task.on_fpga(
        image, [](fpga::Device &, const State &state) { return state.steps; },
        [&](fpga::Device &device, State &, std::uint64_t &steps) {
            const bool more = step(device);
            ++steps;
            return Progress{steps, more ? UINT32_MAX : steps};
        },
        [](fpga::Device &, State &state, std::uint64_t &steps) { state.steps = steps; });
    State state;
    return task.run(state, options);
}

FpgaConfigFile::FpgaConfigFile(const support::TempDir &dir, const std::string &contents)
    : path(dir.file("fpga.conf")) {
    write(contents);
    setenv(config_variable, path.c_str(), 1);
}

FpgaConfigFile::~FpgaConfigFile() {
    unsetenv(config_variable);
}

void FpgaConfigFile::write(const std::string &contents) const {
    support::write_file(path, contents);
    chmod(path.c_str(), 0644);
}

std::string simulator_section(const support::TempDir &dir, const std::string &reconfigure) {
    return "[fpga-sim]\nrecord = " + dir.file("sim.image") + "\nreconfigure = " + reconfigure +
           '\n';
}

void add_simulator(const support::Host &host, const support::Words &settings) {
    support::Words words{"unit", "add",        "test-sim",      "--kind",
                         "fpga", "--identity", "fpga:simulated"};
    words.insert(words.end(), settings.begin(), settings.end());
    host.must(words);
}

} // namespace hetsched::test
