// SPDX-License-Identifier: MIT
// A task for an FPGA alone, made of plain functions, and a host for it. Benchmarks use it too.
#pragma once

#include "support/host.hpp"

#include <hetsched/fpga.hpp>
#include <hetsched/options.hpp>
#include <hetsched/report.hpp>

namespace hetsched::test {

/// Runs `step` until it returns false.
Report run_on_fpga(const fpga::Image &image, const std::function<bool(fpga::Device &)> &step,
                   const Options &options = Options().on("fpga"));

/// While it lives, HETSCHED_FPGA_CONFIG names a file with these contents.
class FpgaConfigFile {
  public:
    FpgaConfigFile(const support::TempDir &dir, const std::string &contents);
    FpgaConfigFile(const FpgaConfigFile &) = delete;
    FpgaConfigFile &operator=(const FpgaConfigFile &) = delete;
    ~FpgaConfigFile();

    void write(const std::string &contents) const;

    const std::string path;
};

/// A section that gives the simulator a record of its own in `dir`.
std::string simulator_section(const support::TempDir &dir, const std::string &reconfigure);

/// Adds the simulator as "test-sim", whose lock no user's job has.
void add_simulator(const support::Host &host, const support::Words &settings = {});

} // namespace hetsched::test
