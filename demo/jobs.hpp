// SPDX-License-Identifier: MIT
// Runs of hetsched-md5 and hetsched-factor whose answers can be checked.
#pragma once

#include "demo_host.hpp"

#include <list>
#include <random>

namespace hetsched::demo {

enum class Program { md5, factor };

struct Job {
    Program program;
    std::string input; ///< the hash, or the number
    support::Process process;

    /// The count that the program printed with --stats.
    [[nodiscard]] unsigned migrations() const;
};

/// Every job of the demonstration. The destructor kills those that still run.
class Jobs {
  public:
    explicit Jobs(DemoHost &host);

    /// `work` counts the words to try, or the size of the factor to find.
    const Job &start(Program program, double work, const std::string &on,
                     support::Options options = {});

    /// Waits for the job, and throws if it fails.
    void await(const Job &job) const;

    /// Kills the job, and forgets it.
    void cancel(const Job &job);

    /// Work done in a second on a unit, found by running ever larger jobs.
    double measure(Program program, const std::string &unit);

    /// Whether jobs can be run as this user.
    bool can_run_as(uid_t uid);

    [[nodiscard]] std::size_t count(Program program) const;

    /// Checks each answer with md5sum or factor, and describes the wrong ones.
    [[nodiscard]] std::vector<std::string> verify() const;

  private:
    [[nodiscard]] std::string md5sum(const std::string &word) const;
    std::uint64_t semiprime(double work);

    DemoHost &host_;
    std::list<Job> jobs_;
    std::mt19937_64 random_{std::random_device()()};
};

} // namespace hetsched::demo
