# SPDX-License-Identifier: MIT
# What the demonstration and the tests use too.
hetsched_library(ctl-common
  SOURCES cgroup.cpp format.cpp host.cpp parse.cpp snapshot.cpp status_text.cpp table.cpp
  LINKS client fmt::fmt)

hetsched_program(hetsched-ctl
  SOURCES apply.cpp commands.cpp config.cpp config_words.cpp doctor.cpp main.cpp metrics.cpp
    migrate.cpp plan.cpp plan_report.cpp plan_ticker.cpp recording.cpp recording_json.cpp
    recording_svg.cpp revoke.cpp run.cpp run_lookout.cpp run_process.cpp serve.cpp status.cpp
    status_json.cpp status_outsiders.cpp switch.cpp top.cpp top_screen.cpp trace.cpp unit.cpp
    unit_names.cpp unit_settings.cpp weight.cpp
  LINKS ctl-common intercept-setup plan-read graph-batch runtime CLI11::CLI11 PkgConfig::ncurses)
target_compile_definitions(hetsched-ctl PRIVATE HETSCHED_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 fully would double its compile time, for code that runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS "-Og;-fno-inline")
