// SPDX-License-Identifier: MIT
#include "graph/runner.hpp"

namespace hetsched {

Graph::Graph() : Graph(Policy{}) {}

Graph::Graph(const Policy &policy) : runner_(new detail::GraphRunner(policy)) {}

Graph::~Graph() {
    delete runner_;
}

Graph::Node Graph::add_untyped(std::function<Report(const Options &)> run,
                               const std::function<bool(const UnitInfo &)> &can_use,
                               const Job &job) {
    return runner_->add_task(std::move(run), can_use, job);
}

Graph::Node Graph::call(std::function<void()> function, std::span<const Node> after) {
    return runner_->add_function(std::move(function), after);
}

Graph::Summary Graph::run() {
    return runner_->run();
}

void Graph::cancel() {
    runner_->cancel();
}

Graph::Outcome Graph::outcome(Node node) const {
    return runner_->outcome(node);
}

} // namespace hetsched
