# SPDX-License-Identifier: MIT
# The policy on a simulated clock.
hetsched_library(unit-events
  SOURCES card.cpp footprint_invariants.cpp invariants.cpp job.cpp process.cpp random_events.cpp
    sharer_invariants.cpp storm.cpp watched_card.cpp
  LINKS support-policy)
if(HETSCHED_SANITIZE)
  target_compile_options(unit-events PRIVATE -O1)
endif()

hetsched_gtest(class
  SOURCES budgets_test.cpp faults_test.cpp footprints_test.cpp memory_limits_test.cpp
    outsiders_test.cpp overlap_test.cpp patterns_test.cpp placement_test.cpp property_test.cpp
    reports_test.cpp room_test.cpp shares_test.cpp slices_test.cpp stopped_test.cpp totals_test.cpp
    turns_test.cpp wide_test.cpp
  LINKS unit-events)

# This one has a copy of the policy of its own, in which every basic block calls the test.
get_target_property(policy_sources policy SOURCES)
list(TRANSFORM policy_sources PREPEND ${PROJECT_SOURCE_DIR}/kernel/sched/)
add_library(policy-counted OBJECT EXCLUDE_FROM_ALL ${policy_sources})
target_link_libraries(policy-counted PRIVATE policy)
target_compile_options(policy-counted PRIVATE -O1 -fsanitize-coverage=trace-pc)
set_target_properties(policy-counted PROPERTIES UNITY_BUILD OFF)
hetsched_gtest(work UNSANITIZED SECONDS 20 SOURCES work_test.cpp LINKS policy-counted unit-events)
