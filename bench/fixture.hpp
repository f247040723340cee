// SPDX-License-Identifier: MIT
// The things that benchmarks set up: a unit, grants, cgroups and children.
#pragma once

#include "bench/bench.hpp"

#include <hetsched/hetsched.h>

namespace hetsched::bench {

/// Adds the unit that Grant asks for by default.
void add_unit(const Host &host, const support::Words &settings = {});

class Grant {
  public:
    explicit Grant(const char *unit = "bench");
    Grant(const Grant &) = delete;
    Grant &operator=(const Grant &) = delete;
    ~Grant() { hetsched_release(grant_); }

    void checkpoint() const {
        if (hetsched_checkpoint(grant_) != 0) {
            throw std::runtime_error(hetsched_last_error());
        }
    }

  private:
    hetsched_grant *grant_ = nullptr;
};

/// Throws unless the child succeeds without a warning: one that ran unscheduled measured nothing.
void must_finish(const Process &child);

/// Options for a child of one of several users. Throws Skip without root.
support::Options as_user(unsigned number);

/// A cgroup with the cpu controller, for guests only. The destructor removes it if it is empty.
class Cgroup {
  public:
    explicit Cgroup(const std::string &name, unsigned weight = 100);
    Cgroup(const Cgroup &) = delete;
    Cgroup &operator=(const Cgroup &) = delete;
    ~Cgroup();

    void set_weight(unsigned weight) const;
    [[nodiscard]] support::Options inside() const;

  private:
    std::string path_;
};

} // namespace hetsched::bench
