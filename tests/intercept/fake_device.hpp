// SPDX-License-Identifier: MIT
// Made-up work for a gate, which can only be polled.
#pragma once

#include "intercept/clock.hpp"
#include "intercept/gate.hpp"

#include <functional>

namespace hetsched::test {

class FakeWork final : public intercept::Work {
  public:
    explicit FakeWork(
        std::function<bool()> is_done, intercept::Time length = std::chrono::microseconds(1),
        std::function<void()> on_flush = [] {})
        : is_done_(std::move(is_done)), length_(length), on_flush_(std::move(on_flush)) {}
    bool done() override { return is_done_(); }
    std::optional<intercept::Time> duration() override { return length_; }
    void flush() override { on_flush_(); }

  private:
    std::function<bool()> is_done_;
    intercept::Time length_;
    std::function<void()> on_flush_;
};

class FakeLane final : public intercept::Lane {
  public:
    explicit FakeLane(
        intercept::Gate &gate, std::function<bool()> is_idle = [] { return true; })
        : Lane(gate, false), is_idle_(std::move(is_idle)) {}
    bool idle() override { return is_idle_(); }

  private:
    std::function<bool()> is_idle_;
};

inline intercept::Gate &card(const std::string &name) {
    return intercept::gate_for({2, {"uuid:" + name, "", ""}});
}

/// Makes one launch, whose FakeWork gets the arguments.
template <typename... Args> void launch(intercept::Gate &gate, Args... args) {
    intercept::LaunchGuard(gate).launched(*std::make_shared<FakeLane>(gate), {},
                                          std::make_unique<FakeWork>(args...));
}

} // namespace hetsched::test
