# SPDX-License-Identifier: MIT
add_executable(hetsched-demo EXCLUDE_FROM_ALL)
hetsched_fill_target(hetsched-demo PRIVATE
  SOURCES compete.cpp demo_host.cpp jobs.cpp main.cpp mix.cpp unmodified.cpp
  LINKS ctl-common support)
set_target_properties(hetsched-demo PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/demo)
add_dependencies(hetsched-demo hetsched-ctl hetsched-factor hetsched-md5 interceptors)
# It only starts programs and draws, and a newcomer waits for it to compile.
target_compile_options(hetsched-demo PRIVATE -O0)
