// SPDX-License-Identifier: MIT
#include "intercept/opencl/held.hpp"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

namespace hetsched::intercept::opencl::held {
namespace {

/// A pending user event or a held command. It is dropped as soon as it is neither.
struct Node {
    cl_event event = nullptr;
    cl_command_queue queue = nullptr; ///< null for a user event
    std::size_t waits = 0;
    std::vector<Node *> followers{};
    Enqueued launch{};
};

struct Queue {
    Node *fence = nullptr; ///< what every later command waits for
    std::unordered_set<Node *> commands;
};

struct Graph {
    std::mutex mutex;
    std::unordered_map<Node *, std::unique_ptr<Node>> nodes;
    std::unordered_map<cl_event, Node *> events;
    std::unordered_map<cl_command_queue, Queue> queues;

    Node *make(cl_event event, cl_command_queue queue) {
        auto made = std::make_unique<Node>(Node{event, queue});
        Node *node = made.get();
        nodes.emplace(node, std::move(made));
        if (event != nullptr) {
            events[event] = node;
        }
        return node;
    }

    void drop(Node *node) {
        if (const auto named = events.find(node->event);
            named != events.end() && named->second == node) {
            events.erase(named);
        }
        if (const auto entry = queues.find(node->queue); entry != queues.end()) {
            Queue &queue = entry->second;
            queue.fence = queue.fence == node ? nullptr : queue.fence;
            queue.commands.erase(node);
            if (queue.commands.empty()) {
                queues.erase(entry);
            }
        }
        nodes.erase(node);
    }

    [[nodiscard]] std::vector<Node *> awaited_by(const Command &command) const {
        std::vector<Node *> awaited;
        for (cl_event event : command.waits) {
            if (const auto found = events.find(event); found != events.end()) {
                awaited.push_back(found->second);
            }
        }
        if (const auto entry = queues.find(command.queue); entry != queues.end()) {
            const Queue &queue = entry->second;
            if (command.order != Order::plain && command.waits.empty()) {
                awaited.insert(awaited.end(), queue.commands.begin(), queue.commands.end());
            } else if (queue.fence != nullptr) {
                awaited.push_back(queue.fence);
            }
        }
        return awaited;
    }

    /// The event's node and those that wait for nothing else, each after what it waits for.
    [[nodiscard]] std::vector<Node *> freed_by(cl_event user_event) const {
        const auto found = events.find(user_event);
        if (found == events.end() || found->second->queue != nullptr) {
            return {};
        }
        std::vector<Node *> freed{found->second};
        std::unordered_map<Node *, std::size_t> met;
        for (std::size_t i = 0; i < freed.size(); ++i) {
            for (Node *follower : freed[i]->followers) {
                if (++met[follower] == follower->waits) {
                    freed.push_back(follower);
                }
            }
        }
        return freed;
    }
};

std::atomic<bool> pending;

Graph &graph() {
    static auto *const instance = new Graph;
    return *instance;
}

} // namespace

bool any() {
    return pending;
}

void add_user_event(cl_event event) {
    const std::lock_guard lock(graph().mutex);
    graph().make(event, nullptr);
    pending = true;
}

bool holds(const Command &command) {
    if (!any()) {
        return false;
    }
    const std::lock_guard lock(graph().mutex);
    return !graph().awaited_by(command).empty();
}

bool add(const Command &command, cl_event event, Enqueued *launch) {
    if (!any()) {
        return false;
    }
    const bool fences = command.order == Order::barrier || is_in_order(command.queue);
    Graph &all = graph();
    const std::lock_guard lock(all.mutex);
    all.events.erase(event); // a released event may have had this address
    const std::vector<Node *> awaited = all.awaited_by(command);
    if (awaited.empty()) {
        return false;
    }
    Node *node = all.make(event, command.queue);
    node->waits = awaited.size();
    for (Node *earlier : awaited) {
        earlier->followers.push_back(node);
    }
    if (launch != nullptr) {
        node->launch = std::move(*launch);
    }
    Queue &queue = all.queues[command.queue];
    queue.commands.insert(node);
    queue.fence = fences ? node : queue.fence;
    return true;
}

std::vector<Gate *> gates_behind(cl_event user_event) {
    const std::lock_guard lock(graph().mutex);
    std::vector<Gate *> gates;
    for (const Node *node : graph().freed_by(user_event)) {
        if (node->launch.lane && std::ranges::count(gates, &node->launch.lane->gate()) == 0) {
            gates.push_back(&node->launch.lane->gate());
        }
    }
    std::ranges::sort(gates, {}, rank_of);
    return gates;
}

std::vector<Enqueued> set(cl_event user_event) {
    Graph &all = graph();
    const std::lock_guard lock(all.mutex);
    std::vector<Enqueued> launches;
    for (Node *node : all.freed_by(user_event)) {
        for (Node *follower : node->followers) {
            --follower->waits;
        }
        if (node->launch.lane) {
            launches.push_back(std::move(node->launch));
        }
        all.drop(node);
    }
    pending = !all.nodes.empty();
    return launches;
}

} // namespace hetsched::intercept::opencl::held
