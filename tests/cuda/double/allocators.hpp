// SPDX-License-Identifier: MIT
// What the rest of the double needs of pools and of graphs' memory nodes. All need the lock.
#pragma once

#include "cuda/double/driver.hpp"

struct CUgraphNode_st {
    CUgraphNodeType type;
    int ordinal = 0;
    CUdeviceptr address = 0;
    std::size_t size = 0;
};

namespace cuda_double {

/// The size in which pools, graphs and cuMemCreate take card memory.
inline constexpr std::size_t granule = 2 << 20;

inline std::size_t whole_granules(std::size_t bytes) {
    require(bytes < std::size_t{1} << 60, CUDA_ERROR_OUT_OF_MEMORY);
    return (bytes + granule - 1) / granule * granule;
}

int card_at(CUdevice ordinal);
CUdevice ordinal_of(int card);

/// Pools give back what they have beyond their release thresholds, as at a synchronization.
void shrink_pools();

/// False if the address is not from a pool or a graph.
bool free_in_pool(CUdeviceptr address);
bool free_graph_allocation(CUdeviceptr address);

CUdeviceptr add_allocation_node(CUgraph graph, CUdevice ordinal, std::size_t size);
void add_free_node(CUgraph graph, CUdeviceptr address);

/// Backs the graph's memory nodes, and if it is launched in a stream, carries them out.
void map_graph_memory(CUgraph graph, CUstream launched_in = nullptr);

/// Launches so far have ended, as at a synchronization.
void end_graph_launches();

} // namespace cuda_double
