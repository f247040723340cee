// SPDX-License-Identifier: MIT
// What to run next in a growing graph with no time estimates, in constant time. The problem and the
// bounds are those of Mareček et al., MISTA 2011; the structure is our own.
#pragma once

#include "plan/stable_vector.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <span>

namespace hetsched::plan {

/// The ready queue of a dependency graph.
///
/// Each vertex counts its unfinished predecessors. A ready vertex waits in the first-in-first-out
/// list for its key, and a mask tells which lists are in use. Adding and finishing a vertex cost
/// O(1) for each of its edges, and next() costs O(1). Not thread-safe.
///
/// A lane is a separate set of lists, for vertices that only some callers of next() can run.
class ReadyQueue {
  public:
    /// Numbered from 0, as added. Edges come from earlier vertices, so no cycle can form.
    using Vertex = std::uint32_t;

    static constexpr unsigned keys = 64;
    static constexpr unsigned most_lanes = 256;

    /// The highest key goes first. A key above 63 counts as 63.
    enum class Key : std::uint8_t {
        arrival,    ///< none: in order of becoming ready
        priority,   ///< as given to add()
        depth,      ///< the longest path from a source
        successors, ///< the number of direct ones so far
        height,     ///< the longest path to a sink, as of measure_heights()
    };

    enum class State : std::uint8_t { blocked, ready, taken, finished, failed, cancelled };

    explicit ReadyQueue(Key key = Key::arrival) : key_(key) {}

    /// A vertex that comes after a failed or cancelled one is cancelled from the start. Throws
    /// std::out_of_range for an unknown vertex or lane, and std::length_error at 2^32 - 1 vertices
    /// or edges; nothing has then changed.
    Vertex add(std::span<const Vertex> after = {}, unsigned priority = 0, unsigned lane = 0);

    /// Takes a ready vertex. Inline, since GCC returns an optional through memory, which stalls.
    std::optional<Vertex> next(unsigned lane = 0) {
        return has_ready(lane) ? std::optional(take_first(lanes_[lane])) : std::nullopt;
    }

    /// Takes this one, which is ready.
    void take(Vertex vertex);

    /// For a vertex that was taken.
    void finish(Vertex vertex);

    /// For a vertex that has not ended. Returns those that this cancels.
    std::vector<Vertex> fail(Vertex vertex);

    /// With Key::height, gives keys to the vertices added since the last call, in time linear in
    /// their number and their edges. A batch that is taller than the keys is scaled to fit.
    void measure_heights();

    [[nodiscard]] bool has_ready(unsigned lane = 0) const {
        return lane < lanes_.size() && lanes_[lane].in_use != 0;
    }
    [[nodiscard]] State state(Vertex vertex) const { return nodes_[vertex].state; }
    [[nodiscard]] unsigned lane(Vertex vertex) const { return nodes_[vertex].lane; }
    [[nodiscard]] std::size_t size() const { return nodes_.size(); }

    /// For a blocked vertex: its edges from vertices that have not finished.
    [[nodiscard]] std::uint32_t blockers(Vertex vertex) const { return nodes_[vertex].blockers; }

    /// The vertices that have not finished, failed or been cancelled.
    [[nodiscard]] std::size_t open() const { return open_; }

    /// In the order added. Edges from a vertex that had already ended are not kept.
    template <typename Visit> void for_each_successor(Vertex vertex, Visit visit) const {
        const std::uint32_t last = nodes_[vertex].last_edge;
        if (last == none) {
            return;
        }
        std::uint32_t edge = last;
        do {
            edge = edges_[edge].next;
            visit(edges_[edge].to);
        } while (edge != last);
    }

  private:
    static constexpr std::uint32_t none = UINT32_MAX;

    struct Node {
        std::uint32_t blockers; ///< while ready, it is instead the vertex before this in its list
        Vertex next;
        std::uint32_t last_edge; ///< a vertex's edges form a ring
        std::uint8_t key;
        std::uint8_t lane;
        State state;

        Vertex &previous() { return blockers; }
    };

    struct Edge {
        Vertex to;
        std::uint32_t next;
    };

    struct List {
        Vertex head = none;
        Vertex tail = none;
    };

    struct Lane {
        std::uint64_t in_use = 0;
        std::array<List, keys> lists;
    };

    Vertex take_first(const Lane &lane);
    void link(Vertex vertex);
    void unlink(Vertex vertex);
    void set_key(Vertex vertex, std::size_t key);
    void add_edge(Node &from, Vertex to);

    Key key_;
    StableVector<Node> nodes_;
    StableVector<Edge> edges_;
    std::vector<Lane> lanes_;
    std::size_t open_ = 0;
    std::size_t measured_ = 0;
};

} // namespace hetsched::plan
