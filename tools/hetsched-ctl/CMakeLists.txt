# SPDX-License-Identifier: MIT
# What the demonstration and the tests use too.
hetsched_library(ctl-common
  SOURCES weight/cgroup.cpp common/format.cpp common/host.cpp common/parse.cpp common/snapshot.cpp status/text.cpp common/table.cpp common/task_wait.cpp
  LINKS client fmt::fmt)

hetsched_program(hetsched-ctl
  SOURCES config/apply.cpp commands.cpp config/config.cpp config/words.cpp doctor/doctor.cpp main.cpp metrics.cpp
    migrate.cpp plan/plan.cpp plan/report.cpp plan/progress.cpp trace/recording.cpp trace/json.cpp
    trace/svg.cpp revoke.cpp run/run.cpp run/bypass_detector.cpp run/process.cpp serve.cpp status/status.cpp
    status/json.cpp status/outsiders.cpp switch.cpp top/top.cpp top/screen.cpp trace/trace.cpp unit/unit.cpp
    unit/drain.cpp unit/names.cpp unit/settings.cpp weight/weight.cpp
  LINKS ctl-common intercept-setup plan-gantt plan-read graph-batch runtime CLI11::CLI11 PkgConfig::ncurses)
target_compile_definitions(hetsched-ctl PRIVATE HETSCHED_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 fully would double its compile time, for code that runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS "-Og;-fno-inline")
