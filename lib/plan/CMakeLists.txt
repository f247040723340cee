# SPDX-License-Identifier: MIT
# The planners and the workload readers, which need no host.
hetsched_library(plan
  SOURCES bound.cpp check.cpp dag.cpp list.cpp placer.cpp ready.cpp replan.cpp schedule.cpp
    search/anneal.cpp search/balance.cpp search/best.cpp search/moves.cpp search/rerank.cpp
    search/sequence.cpp search/state.cpp simulate.cpp timeline.cpp workload.cpp
  LINKS base base-utf8 fmt::fmt)

hetsched_library(plan-gantt SOURCES gantt.cpp LINKS plan pugixml::pugixml)

hetsched_library(plan-read
  SOURCES read/builder.cpp read/dax.cpp read/dot.cpp read/dot_scan.cpp read/files.cpp
    read/foreign.cpp read/json.cpp read/json_tree.cpp read/matrix.cpp read/read.cpp read/rows.cpp
    read/shape.cpp read/source.cpp read/stg.cpp read/table.cpp
  LINKS plan nlohmann_json::nlohmann_json PkgConfig::cgraph pugixml::pugixml)

hetsched_library(plan-batch
  SOURCES batch/batch.cpp batch/direct.cpp batch/parallel_for.cpp batch/queues.cpp batch/scan.cpp
    batch/shortlists.cpp
  LINKS base highway-headers)
# Highway has this file include itself, once for each instruction set.
set_source_files_properties(batch/scan.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# The direct method is the benchmarks' baseline, and gets the compiler's best too.
if(NOT HETSCHED_SANITIZE)
  target_compile_options(plan-batch PRIVATE -O3)
endif()

# A plan must not depend on whether the compiler fuses a multiplication and an addition.
foreach(target plan plan-gantt plan-read plan-batch)
  target_compile_options(${target} PRIVATE -ffp-contract=off)
endforeach()
