# SPDX-License-Identifier: MIT
# Nothing here is hot, and -O2 takes half as long again to compile.
if(NOT CMAKE_BUILD_TYPE AND NOT HETSCHED_SANITIZE)
  add_compile_options(-O1)
endif()

# What the commands share with each other, with the demonstration and with the tests.
hetsched_library(ctl-common
  SOURCES common/memory_text.cpp common/outsider_text.cpp common/status_text.cpp common/table.cpp
    common/task_wait.cpp watch/state_dir.cpp
  LINKS control)

# What start-up shares with `doctor`.
hetsched_library(ctl-scanner
  SOURCES start_up/child_job.cpp start_up/direct_scan.cpp start_up/scanner.cpp
  LINKS client control-status devices intercept-setup)

# What `enable` shares with `doctor` and the watcher.
hetsched_library(ctl-enable
  SOURCES enable/block.cpp enable/cache.cpp enable/follow.cpp enable/loader.cpp enable/pam.cpp
    enable/root.cpp enable/variables.cpp
  LINKS ctl-common loader-cache)

# The usage database, for the watcher and for `usage`.
hetsched_library(ctl-usage-store
  SOURCES usage/buckets.cpp usage/database.cpp usage/job_cgroup.cpp usage/period.cpp
    usage/protocol.cpp usage/query_server.cpp usage/readings.cpp usage/recorder.cpp
    usage/records.cpp usage/report.cpp usage/schema.cpp usage/state_folder.cpp usage/store.cpp
    usage/totals_reader.cpp usage/user_names.cpp
  LINKS ctl-common serve cereal::cereal PkgConfig::sqlite)

# The watcher's duty of outsiders.
hetsched_library(ctl-outsiders
  SOURCES outsiders/drm_source.cpp outsiders/estimate.cpp outsiders/nvidia_module.cpp
    outsiders/nvml_source.cpp outsiders/pause.cpp outsiders/process.cpp outsiders/suspect.cpp
    outsiders/throttle.cpp outsiders/watch.cpp
  LINKS control-status ctl-common)

# What `cdi` and `serve` share with the watcher.
hetsched_library(ctl-cdi SOURCES cdi/socket_folder.cpp cdi/spec.cpp
  LINKS ctl-common intercept-setup nlohmann_json::nlohmann_json)

add_executable(hetsched-cdi-hook)
hetsched_fill_target(hetsched-cdi-hook PRIVATE
  SOURCES cdi/hook/container.cpp cdi/hook/cuda.cpp cdi/hook/elf.cpp cdi/hook/interceptors.cpp
    cdi/hook/main.cpp cdi/hook/opencl.cpp cdi/hook/own_folder.cpp cdi/hook/search.cpp
  LINKS ctl-cdi)
hetsched_private_file(hetsched-cdi-hook .)

hetsched_program(hetsched-ctl
  SOURCES commands.cpp main.cpp metrics.cpp migrate.cpp park.cpp parser.cpp plugin.cpp revoke.cpp
    serve.cpp switch.cpp
    cdi/command.cpp
    config/apply.cpp config/config.cpp config/words.cpp
    doctor/command.cpp plan/command.cpp top/command.cpp
    enable/commands.cpp
    rule/commands.cpp
    run/bypass_detector.cpp run/estimate.cpp run/placement.cpp run/process.cpp run/reservation.cpp
    run/run.cpp run/visible_devices.cpp
    slurm/cards.cpp slurm/command.cpp slurm/config_file.cpp
    start_up/name_lookup.cpp start_up/pending_lines.cpp start_up/start_up.cpp
    status/status.cpp
    trace/json.cpp trace/recording.cpp trace/trace.cpp
    unit/drain.cpp unit/names.cpp unit/settings.cpp unit/unit.cpp
    usage/command.cpp
    watch/command.cpp watch/supervisor.cpp
  LINKS ctl-common ctl-scanner devices intercept-setup serve CLI11::CLI11 nlohmann_json::nlohmann_json)
target_link_libraries(hetsched-ctl PRIVATE control-status ctl-cdi ctl-enable ctl-outsiders)
# Optimising CLI11 fully would double its compile time, for code that runs once.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS "-Og;-fno-inline"
  COMPILE_DEFINITIONS HETSCHED_VERSION="${PROJECT_VERSION}")

# hetsched-ctl with all of its plugins, which the program's own target does not build.
add_custom_target(ctl-all)
add_dependencies(ctl-all hetsched-cdi-hook hetsched-ctl)

# lib/hetsched/NAME.so; see plugin.hpp.
function(ctl_plugin name)
  add_library(${name} MODULE)
  hetsched_fill_target(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE ctl-common)
  set_target_properties(${name} PROPERTIES PREFIX "")
  hetsched_export_symbols(${name} plugin.map)
  hetsched_private_file(${name} .)
  add_dependencies(ctl-all ${name})
endfunction()

ctl_plugin(ctl-doctor
  SOURCES doctor/doctor.cpp doctor/pam_environment.cpp doctor/parking.cpp doctor/routes.cpp
    doctor/slurm.cpp doctor/watcher.cpp plugin.cpp
  LINKS ctl-enable ctl-scanner park-client runtime)
add_executable(hetsched-probe)
hetsched_fill_target(hetsched-probe PRIVATE SOURCES doctor/probe.cpp LINKS ctl-common devices intercept-setup)
hetsched_private_file(hetsched-probe .)
add_dependencies(ctl-doctor hetsched-park hetsched-probe)
ctl_plugin(ctl-plan
  SOURCES plan/plan.cpp plan/progress.cpp plan/text.cpp
  LINKS control-plan)
ctl_plugin(ctl-svg SOURCES trace/svg.cpp LINKS plan-gantt)
ctl_plugin(ctl-top SOURCES top/screen.cpp top/top.cpp LINKS PkgConfig::ncurses)
ctl_plugin(ctl-usage
  SOURCES usage/output.cpp usage/usage.cpp
  LINKS base-utf8 ctl-usage-store nlohmann_json::nlohmann_json)
ctl_plugin(ctl-watch
  SOURCES cdi/keep_file.cpp watch/duty_threads.cpp watch/prove_parking.cpp watch/watch.cpp
  LINKS ctl-scanner ctl-usage-store)
target_link_libraries(ctl-watch PRIVATE ctl-cdi ctl-enable ctl-outsiders park-client)
add_dependencies(ctl-watch hetsched-park)
add_dependencies(hetsched-ctl ctl-watch) # `serve` runs it
