// SPDX-License-Identifier: MIT
// Graphs. Their memory nodes, captured allocations included, take nothing until the graph is
// uploaded or launched. The memory then comes from a reserve that a card's graphs share, and stays
// there until it is trimmed.
#include "intercept/cuda/counting/graphs.hpp"

#include "intercept/cuda/context.hpp"
#include "intercept/cuda/counting/hooks.hpp"
#include "intercept/cuda/counting/room.hpp"

#include <algorithm>
#include <vector>

namespace hetsched::intercept::cuda {
namespace {

constinit Real real_graph_attribute("cuDeviceGetGraphMemAttribute");
constinit Real real_graph_trim("cuDeviceGraphMemTrim");
constinit std::atomic<long> graphs_with_memory = 0;

class GraphReserve final : public Reserve {
  public:
    static std::shared_ptr<GraphReserve> of(CardMemory &card) {
        const Key key(Key::graph_reserve, &card);
        if (!holdings::find(key)) {
            real_graph_attribute.exists();
            real_graph_trim.exists();
            const auto fresh = std::make_shared<GraphReserve>(card);
            holdings::retain(key, fresh);
            if (holdings::find(key) == fresh) {
                enlist(fresh);
            }
        }
        return std::static_pointer_cast<GraphReserve>(holdings::find(key));
    }

    using Reserve::Reserve;

    /// Of allocations that have outlived their launch, and that other graphs cannot use.
    std::atomic<std::uint64_t> live_bytes = 0;

    /// After a launch that asked for no room. One that runs beside another takes some all the same,
    /// and cannot be undone.
    void update_unasked() {
        if (const std::uint64_t growth = take_growth(); growth != 0) {
            card().adjust(static_cast<std::int64_t>(growth));
            grew_unasked_ = true;
        }
    }

    /// Whether such growth keeps the process past a limit, even after a trim.
    bool overgrown() {
        const auto past_limit = [&] { return fit_of(card().footprint(), 1) == Fit::past_limit; };
        if (!grew_unasked_.exchange(false) || !past_limit()) {
            return false;
        }
        trim();
        return grew_unasked_ = past_limit();
    }

  private:
    std::optional<std::uint64_t> read() override {
        constexpr int reserved_now = 2;
        std::uint64_t value = 0;
        return real_graph_attribute(card().ordinal, reserved_now, static_cast<void *>(&value)) ==
                       success
                   ? std::optional(value)
                   : std::nullopt;
    }

    void give_back() override { real_graph_trim(card().ordinal); }

    std::atomic<bool> grew_unasked_ = false;
};

/// An allocation that has outlived its graph's launch.
class LiveAllocation final : public Holding {
  public:
    LiveAllocation(GraphReserve &reserve, std::uint64_t size) : reserve_(reserve), size_(size) {
        reserve_.live_bytes += size_;
    }
    ~LiveAllocation() override { reserve_.live_bytes -= size_; }

  private:
    GraphReserve &reserve_; ///< never destroyed
    std::uint64_t size_;
};

/// What a graph's memory nodes do.
class GraphMemory final : public Holding {
  public:
    /// Null if it has none. Call it inside a DriverCall.
    static std::shared_ptr<GraphMemory> of(void *graph) {
        auto memory = std::make_shared<GraphMemory>();
        const RelaxedCaptureMode relaxed;
        memory->add_nodes(graph);
        memory->add_up();
        return memory->blocks_.empty() ? nullptr : memory;
    }

    GraphMemory() { ++graphs_with_memory; }
    ~GraphMemory() override { --graphs_with_memory; }

    /// Gets the room on each card in turn, and then makes the call.
    Result map(const std::function<Result()> &call, std::size_t first = 0) {
        if (first == needs_.size()) {
            return call();
        }
        GraphReserve &reserve = *needs_[first].first;
        const std::uint64_t need = needs_[first].second;
        const auto count = [&](Claim *claim) {
            const Result result = map(call, first + 1);
            if (result == success) {
                const DriverCall inside;
                claim != nullptr ? reserve.update(*claim) : reserve.update_unasked();
            }
            return result;
        };
        const std::uint64_t spare = spare_in(reserve);
        if (need <= spare) {
            if (const Result result = count(nullptr); result != out_of_memory) {
                return result;
            }
        }
        return with_room(reserve.card(),
                         {.bytes = need <= spare ? need : need - spare, .grows = &reserve},
                         [&](Claim &claim) { return count(&claim); });
    }

    void launched() {
        for (const auto &[address, block] : blocks_) {
            if (block.balance > 0 && block.reserve != nullptr) {
                holdings::insert({Key::address, address},
                                 std::make_shared<LiveAllocation>(*block.reserve, block.size));
            } else if (block.balance < 0) {
                holdings::take({Key::address, address});
            }
        }
    }

  private:
    /// The nodes with one address. The driver gives a freed node's addresses to later nodes.
    struct Block {
        GraphReserve *reserve = nullptr;
        std::uint64_t size = 0;
        int balance = 0; ///< allocations less frees
    };

    void add_nodes(void *graph) {
        constexpr int child_node = 4;
        constexpr int allocation_node = 10;
        constexpr int free_node = 11;
        Real &get_nodes = HETSCHED_REAL(cuGraphGetNodes);
        std::size_t count = 0;
        if (graph == nullptr ||
            get_nodes(graph, static_cast<void **>(nullptr), &count) != success) {
            return;
        }
        std::vector<void *> nodes(count);
        if (count == 0 || get_nodes(graph, nodes.data(), &count) != success) {
            return;
        }
        for (void *node : nodes) {
            int type = 0;
            HETSCHED_REAL(cuGraphNodeGetType)(node, &type);
            if (type == allocation_node) {
                add_allocation(node);
            } else if (Address freed = 0;
                       type == free_node &&
                       HETSCHED_REAL(cuGraphMemFreeNodeGetParams)(node, &freed) == success) {
                --blocks_[freed].balance;
            } else if (void *child = nullptr;
                       type == child_node &&
                       HETSCHED_REAL(cuGraphChildGraphNodeGetGraph)(node, &child) == success) {
                add_nodes(child);
            }
        }
    }

    void add_allocation(void *node) {
        AllocationNode given{};
        if (HETSCHED_REAL(cuGraphMemAllocNodeGetParams)(node, &given) != success) {
            return;
        }
        const Location &location = given.pool.memory.location;
        Block &block = blocks_[given.address];
        ++block.balance;
        block.size = std::max<std::uint64_t>(block.size, given.bytes);
        if (CardMemory *card =
                location.type == Location::on_device ? CardMemory::of(location.id) : nullptr) {
            block.reserve = GraphReserve::of(*card).get();
        }
        if (given.pool.memory.type == managed_type) {
            add(HETSCHED_OBSTACLE_MANAGED);
        }
    }

    /// The graph needs the union of its blocks.
    void add_up() {
        std::map<GraphReserve *, std::uint64_t> needs;
        Address covered = 0;
        for (const auto &[address, block] : blocks_) {
            if (const Address end = address + block.size;
                block.reserve != nullptr && end > covered) {
                needs[block.reserve] += end - std::max(address, covered);
                covered = end;
            }
        }
        needs_.assign(needs.begin(), needs.end());
    }

    /// What the reserve has that this graph can use.
    std::uint64_t spare_in(GraphReserve &reserve) {
        const DriverCall inside;
        if (reserve.overgrown()) {
            return 0;
        }
        std::uint64_t spare = reserve.update().value_or(0);
        for (const auto &[address, block] : blocks_) {
            if (block.reserve == &reserve && block.balance > 0 &&
                holdings::find({Key::address, address})) {
                spare += block.size; // from its own last launch
            }
        }
        return spare - std::min<std::uint64_t>(spare, reserve.live_bytes);
    }

    std::map<Address, Block> blocks_;
    std::vector<std::pair<GraphReserve *, std::uint64_t>> needs_;
};

std::shared_ptr<GraphMemory> memory_of(void *executable) {
    return is_nested()
               ? nullptr
               : std::static_pointer_cast<GraphMemory>(holdings::find({Key::graph, executable}));
}

template <typename... Rest>
Result instantiate(Real &real, bool uploads, void **executable, void *graph, Rest... rest) {
    const auto memory = is_nested() ? nullptr : call_inside([&] { return GraphMemory::of(graph); });
    const auto call = [&] {
        const DriverCall inside;
        const Result result = real(executable, graph, rest...);
        if (result == success && memory) {
            holdings::insert({Key::graph, *executable}, memory, Place::current());
        }
        return result;
    };
    return uploads && memory ? memory->map(call) : with_some_room(call);
}

bool uploads(const InstantiateParameters *parameters) {
    constexpr std::uint64_t upload_flag = 2;
    return parameters != nullptr && (parameters->flags & upload_flag) != 0;
}

Result upload(Real &real, void *executable, Stream stream) {
    const auto call = [&] { return call_inside([&] { return real(executable, stream); }); };
    const auto memory = memory_of(executable);
    return memory ? memory->map(call) : with_some_room(call);
}

} // namespace

bool any_graph_has_memory() {
    return graphs_with_memory.load(std::memory_order_relaxed) != 0;
}

Result launch_with_graph_memory(void *graph, const std::function<Result()> &launch) {
    const auto memory = memory_of(graph);
    if (!memory) {
        return retry_with_room(launch);
    }
    const Result result = memory->map(launch);
    if (result == success) {
        memory->launched();
    }
    return result;
}

Result cuGraphInstantiate(void **executable, void *graph, void **node, char *log,
                          std::size_t room) {
    return instantiate(HETSCHED_REAL(cuGraphInstantiate), false, executable, graph, node, log,
                       room);
}

Result cuGraphInstantiate_v2(void **executable, void *graph, void **node, char *log,
                             std::size_t room) {
    return instantiate(HETSCHED_REAL(cuGraphInstantiate_v2), false, executable, graph, node, log,
                       room);
}

Result cuGraphInstantiateWithFlags(void **executable, void *graph, unsigned long long flags) {
    return instantiate(HETSCHED_REAL(cuGraphInstantiateWithFlags), false, executable, graph, flags);
}

Result cuGraphInstantiateWithParams(void **executable, void *graph, InstantiateParameters *given) {
    return instantiate(HETSCHED_REAL(cuGraphInstantiateWithParams), uploads(given), executable,
                       graph, given);
}

Result cuGraphInstantiateWithParams_ptsz(void **executable, void *graph,
                                         InstantiateParameters *given) {
    return instantiate(HETSCHED_REAL(cuGraphInstantiateWithParams_ptsz), uploads(given), executable,
                       graph, given);
}

Result cuGraphUpload(void *executable, Stream stream) {
    return upload(HETSCHED_REAL(cuGraphUpload), executable, stream);
}

Result cuGraphUpload_ptsz(void *executable, Stream stream) {
    return upload(HETSCHED_REAL(cuGraphUpload_ptsz), executable, stream);
}

Result cuGraphExecDestroy(void *executable) {
    return holdings::destroy({Key::graph, executable}, HETSCHED_REAL(cuGraphExecDestroy),
                             executable);
}

Result cuDeviceGraphMemTrim(int ordinal) {
    const DriverCall inside;
    const Result result = real_graph_trim(ordinal);
    if (const CardMemory *card = result == success ? CardMemory::of(ordinal) : nullptr) {
        Reserve::update_all(*card);
    }
    return result;
}

} // namespace hetsched::intercept::cuda
