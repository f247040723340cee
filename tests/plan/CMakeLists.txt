# SPDX-License-Identifier: MIT
hetsched_gtest(plan
  SOURCES command_test.cpp limits_test.cpp meaning_test.cpp planners_test.cpp readers_test.cpp
  LINKS plan-batch plan-gantt support-plan
  NEEDS hetsched-ctl ctl-plan)
