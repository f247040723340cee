// SPDX-License-Identifier: MIT
#include "plan/ready.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace hetsched::plan {
namespace {

std::uint8_t as_key(std::size_t value) {
    return static_cast<std::uint8_t>(std::min<std::size_t>(value, ReadyQueue::keys - 1));
}

} // namespace

inline void ReadyQueue::link(Vertex vertex) {
    Node &node = nodes_[vertex];
    Lane &lane = lanes_[node.lane];
    List &list = lane.lists[node.key];
    node.state = State::ready;
    node.previous() = list.tail;
    node.next = none;
    (list.tail == none ? list.head : nodes_[list.tail].next) = vertex;
    list.tail = vertex;
    lane.in_use |= std::uint64_t{1} << node.key;
}

inline void ReadyQueue::unlink(Vertex vertex) {
    Node &node = nodes_[vertex];
    Lane &lane = lanes_[node.lane];
    List &list = lane.lists[node.key];
    (node.previous() == none ? list.head : nodes_[node.previous()].next) = node.next;
    (node.next == none ? list.tail : nodes_[node.next].previous()) = node.previous();
    if (list.head == none) {
        lane.in_use &= ~(std::uint64_t{1} << node.key);
    }
}

void ReadyQueue::set_key(Vertex vertex, std::size_t key) {
    Node &node = nodes_[vertex];
    const bool moves = node.state == State::ready && node.key != as_key(key);
    if (moves) {
        unlink(vertex);
    }
    node.key = as_key(key);
    if (moves) {
        link(vertex);
    }
}

inline void ReadyQueue::add_edge(Node &from, Vertex to) {
    const auto added = static_cast<std::uint32_t>(edges_.size());
    const std::uint32_t first =
        from.last_edge == none ? added : std::exchange(edges_[from.last_edge].next, added);
    edges_.append(to, first);
    from.last_edge = added;
}

ReadyQueue::Vertex ReadyQueue::add(std::span<const Vertex> after, unsigned priority,
                                   unsigned lane) {
    if (nodes_.size() == none || edges_.size() + after.size() > none) {
        throw std::length_error("a graph holds fewer than 2^32 tasks and edges; start another");
    }
    const auto vertex = static_cast<Vertex>(nodes_.size());
    if (lane >= most_lanes || std::ranges::any_of(after, [&](Vertex v) { return v >= vertex; })) {
        throw std::out_of_range("a new vertex names a vertex or a lane that does not exist");
    }
    if (lane >= lanes_.size()) {
        lanes_.resize(lane + 1);
    }
    edges_.make_room(after.size());
    Node &node = nodes_.append(0U, none, none, as_key(key_ == Key::priority ? priority : 0),
                               static_cast<std::uint8_t>(lane), State::blocked);

    for (const Vertex predecessor : after) {
        Node &from = nodes_[predecessor];
        if (key_ == Key::depth) {
            node.key = std::max(node.key, as_key(from.key + 1U));
        }
        if (from.state < State::finished) {
            add_edge(from, vertex);
            ++node.blockers;
            if (key_ == Key::successors) {
                set_key(predecessor, from.key + 1U);
            }
        } else if (from.state != State::finished) {
            node.state = State::cancelled;
        }
    }
    if (node.state == State::blocked) {
        ++open_;
        if (node.blockers == 0) {
            link(vertex);
        }
    }
    return vertex;
}

ReadyQueue::Vertex ReadyQueue::take_first(const Lane &lane) {
    const Vertex vertex = lane.lists[std::bit_width(lane.in_use) - 1].head;
    take(vertex);
    return vertex;
}

void ReadyQueue::take(Vertex vertex) {
    unlink(vertex);
    nodes_[vertex].state = State::taken;
}

void ReadyQueue::finish(Vertex vertex) {
    nodes_[vertex].state = State::finished;
    --open_;
    for_each_successor(vertex, [&](Vertex successor) {
        Node &node = nodes_[successor];
        if (node.state == State::blocked && --node.blockers == 0) {
            link(successor);
        }
    });
}

std::vector<ReadyQueue::Vertex> ReadyQueue::fail(Vertex vertex) {
    if (nodes_[vertex].state == State::ready) {
        unlink(vertex);
    }
    nodes_[vertex].state = State::failed;
    std::vector<Vertex> cancelled;
    const auto cancel = [&](Vertex successor) {
        if (nodes_[successor].state == State::blocked) {
            nodes_[successor].state = State::cancelled;
            cancelled.push_back(successor);
        }
    };
    for_each_successor(vertex, cancel);
    for (std::size_t visited = 0; visited != cancelled.size();) {
        for_each_successor(cancelled[visited++], cancel);
    }
    open_ -= 1 + cancelled.size();
    return cancelled;
}

void ReadyQueue::measure_heights() {
    if (key_ != Key::height || measured_ == size()) {
        return;
    }
    const std::size_t first = std::exchange(measured_, size());
    std::vector<std::uint32_t> heights(size() - first);
    std::size_t tallest = keys - 1;
    for (std::size_t i = heights.size(); i-- > 0;) {
        for_each_successor(static_cast<Vertex>(first + i), [&](Vertex successor) {
            heights[i] = std::max(heights[i], heights[successor - first] + 1);
        });
        tallest = std::max<std::size_t>(tallest, heights[i]);
    }
    for (std::size_t i = 0; i < heights.size(); ++i) {
        set_key(static_cast<Vertex>(first + i), std::size_t{heights[i]} * (keys - 1) / tallest);
    }
}

} // namespace hetsched::plan
