# SPDX-License-Identifier: MIT
hetsched_gtest(graph-planners THREADS
  SOURCES batch_test.cpp plan_executor_test.cpp ready_test.cpp
  LINKS graph plan-batch hetsched)

hetsched_gtest(graph-run THREADS
  SOURCES graph_test.cpp
  LINKS hetsched-graph
  NEEDS hetsched-collatz hetsched-ctl)

hetsched_gtest(graph-devices
  SOURCES device_test.cpp
  LINKS graph-batch support-cuda hetsched
  NEEDS cuda-double hetsched-ctl)

hetsched_test_program(batch-gpu SOURCES gpu_check.cpp LINKS graph-batch hetsched)
