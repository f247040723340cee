// SPDX-License-Identifier: MIT
// Graphs' memory nodes. They have addresses, but nothing may touch them. A card's graphs share a
// reserve, which grows at an upload or a launch until it holds the graph's allocations beside those
// that earlier launches have left. Until the next synchronization, a launch also keeps its memory
// from those in other streams, unless it is in the legacy stream.
#include "cuda/double/allocators.hpp"

#include <algorithm>

using namespace cuda_double;

namespace {

struct GraphMemory {
    std::deque<CUgraphNode_st> nodes;
    CUdeviceptr next_address = 0xa000'0000'0000;
    std::map<CUdevice, std::size_t> reserved;
    std::map<CUdeviceptr, CUgraphNode> live;
    std::map<CUdevice, std::map<CUstream, std::size_t>> running;

    std::size_t running_bytes(CUdevice ordinal, CUstream except = nullptr) {
        std::size_t sum = 0;
        for (const auto &[stream, bytes] : running[ordinal]) {
            sum += stream != except ? bytes : 0;
        }
        return sum;
    }

    [[nodiscard]] std::size_t live_bytes(CUdevice ordinal) const {
        std::size_t sum = 0;
        for (const auto &[address, node] : live) {
            sum += node->ordinal == ordinal ? whole_granules(node->size) : 0;
        }
        return sum;
    }
};

GraphMemory &graph_memory() {
    static auto *const state = new GraphMemory;
    return *state;
}

/// The graph's allocations that it has not freed, or with `all`, one for each address.
std::map<CUdeviceptr, CUgraphNode> allocations_of(CUgraph graph, bool all) {
    std::map<CUdeviceptr, CUgraphNode> found;
    for (CUgraphNode node : graph->memory_nodes) {
        if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
            found[node->address] = node;
        } else if (!all) {
            found.erase(node->address);
        }
    }
    return found;
}

} // namespace

/// A node gets the address of one of its size that the graph has freed.
CUdeviceptr cuda_double::add_allocation_node(CUgraph graph, CUdevice ordinal, std::size_t size) {
    const auto unfreed = allocations_of(graph, false);
    CUdeviceptr address = graph_memory().next_address;
    for (const auto &[earlier, node] : allocations_of(graph, true)) {
        address = !unfreed.contains(earlier) && node->size == size && node->ordinal == ordinal
                      ? earlier
                      : address;
    }
    graph_memory().next_address += whole_granules(size);
    graph->memory_nodes.push_back(&graph_memory().nodes.emplace_back(
        CUgraphNode_st{CU_GRAPH_NODE_TYPE_MEM_ALLOC, ordinal, address, size}));
    return address;
}

void cuda_double::add_free_node(CUgraph graph, CUdeviceptr address) {
    require(std::ranges::count(graph_memory().nodes, address, &CUgraphNode_st::address) != 0);
    graph->memory_nodes.push_back(&graph_memory().nodes.emplace_back(
        CUgraphNode_st{.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .address = address}));
}

void cuda_double::end_graph_launches() {
    graph_memory().running.clear();
}

void cuda_double::map_graph_memory(CUgraph graph, CUstream launched_in) {
    const bool runs = launched_in != nullptr;
    GraphMemory &memory = graph_memory();
    std::map<CUdevice, std::size_t> needs;
    for (const auto &[address, node] : allocations_of(graph, true)) {
        needs[node->ordinal] += memory.live.contains(address) ? 0 : whole_granules(node->size);
    }
    for (const auto &[ordinal, need] : needs) {
        std::size_t &reserved = memory.reserved[ordinal];
        const std::size_t wanted =
            std::max(reserved, need + memory.live_bytes(ordinal) +
                                   memory.running_bytes(ordinal, launched_in));
        take_memory(card_at(ordinal), wanted - reserved);
        reserved = wanted;
        if (runs && launched_in != launched_in->context->legacy) {
            memory.running[ordinal][launched_in] = need;
        }
    }
    for (CUgraphNode node : graph->memory_nodes) {
        if (runs && node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
            memory.live[node->address] = node;
        } else if (runs) {
            memory.live.erase(node->address);
        }
    }
}

bool cuda_double::free_graph_allocation(CUdeviceptr address) {
    return graph_memory().live.erase(address) != 0;
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *phGraphNode, CUgraph hGraph, const CUgraphNode *,
                                std::size_t, CUDA_MEM_ALLOC_NODE_PARAMS *nodeParams) {
    return api(__func__, [&](Call &) {
        nodeParams->dptr =
            add_allocation_node(hGraph, nodeParams->poolProps.location.id, nodeParams->bytesize);
        *phGraphNode = hGraph->memory_nodes.back();
    });
}

/// Other kinds of node are not listed.
CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode *nodes, std::size_t *numNodes) {
    return api(__func__, [&](Call &) {
        const std::size_t count = hGraph->memory_nodes.size();
        *numNodes = nodes != nullptr ? std::min(*numNodes, count) : count;
        std::copy_n(hGraph->memory_nodes.begin(), nodes != nullptr ? *numNodes : 0, nodes);
    });
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType *type) {
    return api(__func__, [&](Call &) { *type = hNode->type; });
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode hNode, CUDA_MEM_ALLOC_NODE_PARAMS *params_out) {
    return api(__func__, [&](Call &) {
        require(hNode->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
        *params_out = {};
        params_out->poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
        params_out->poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, hNode->ordinal};
        params_out->bytesize = hNode->size;
        params_out->dptr = hNode->address;
    });
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode hNode, CUdeviceptr *dptr_out) {
    return api(__func__, [&](Call &) {
        require(hNode->type == CU_GRAPH_NODE_TYPE_MEM_FREE);
        *dptr_out = hNode->address;
    });
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream) {
    return api(__func__, [&](Call &) { map_graph_memory(reinterpret_cast<CUgraph>(hGraphExec)); });
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
    return api(__func__, [&](Call &) { require(hGraphExec != nullptr); });
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attr, void *value) {
    return api(__func__, [&](Call &) {
        require(attr == CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT);
        *static_cast<cuuint64_t *>(value) = graph_memory().reserved[device];
    });
}

CUresult cuDeviceGraphMemTrim(CUdevice device) {
    return api(__func__, [&](Call &) {
        std::size_t &reserved = graph_memory().reserved[device];
        const std::size_t live = std::min(reserved, graph_memory().live_bytes(device) +
                                                        graph_memory().running_bytes(device));
        give_back_memory(card_at(device), reserved - live);
        reserved = live;
    });
}
