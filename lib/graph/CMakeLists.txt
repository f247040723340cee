# SPDX-License-Identifier: MIT
hetsched_library(graph
  SOURCES costs.cpp graph.cpp nodes.cpp plan_executor.cpp plan_update.cpp runner.cpp
  LINKS plan)

hetsched_public_library(hetsched-graph graph SOURCES $<TARGET_OBJECTS:graph> LINKS graph)
target_link_libraries(hetsched-graph PUBLIC hetsched)
hetsched_export_symbols(hetsched-graph ../runtime/exports.map)

# The batch planners as tasks. Whoever links this adds hetsched or runtime.
hetsched_library(graph-batch SOURCES batch/device.cpp batch/kernel.cpp LINKS plan-batch)
