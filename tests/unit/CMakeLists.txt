# SPDX-License-Identifier: MIT
# The policy on a simulated clock.
hetsched_library(unit-events
  SOURCES card.cpp footprint_invariants.cpp invariants.cpp job.cpp process.cpp random_events.cpp
    sharer_invariants.cpp watched_card.cpp
  LINKS support-policy)
if(HETSCHED_SANITIZE)
  target_compile_options(unit-events PRIVATE -O1)
endif()

hetsched_gtest(class
  SOURCES budgets_test.cpp footprints_test.cpp memory_limits_test.cpp outsiders_test.cpp
    overlap_test.cpp patterns_test.cpp placement_test.cpp property_test.cpp reports_test.cpp
    room_test.cpp shares_test.cpp slices_test.cpp stopped_test.cpp totals_test.cpp
    turns_test.cpp
  LINKS unit-events)
