# SPDX-License-Identifier: MIT
# What hetsched-ctl and the Python package share. Nothing here is hot, and -O2 takes half as long
# again to compile.
if(NOT CMAKE_BUILD_TYPE AND NOT HETSCHED_SANITIZE)
  add_compile_options(-O1)
endif()

# Reading a host's state, and parsing and formatting values.
hetsched_library(control
  SOURCES accounts.cpp cgroup.cpp format.cpp host.cpp memory.cpp obstacle.cpp parse.cpp proc.cpp
    rule_warnings.cpp rules.cpp shares.cpp snapshot.cpp
  LINKS client policy fmt::fmt)

hetsched_library(control-status
  SOURCES status/json.cpp status/nvml_sampler.cpp status/outsiders.cpp status/pending_file.cpp
    status/standing.cpp status/status.cpp
  LINKS control devices-identify intercept-setup nlohmann_json::nlohmann_json)

hetsched_library(control-plan SOURCES plan/report.cpp plan/request.cpp
  LINKS control plan-gantt plan-read graph-batch runtime)
