# SPDX-License-Identifier: MIT
hetsched_library(ctl-fixture SOURCES fixture.cpp LINKS ctl-common support-gtest)
target_compile_options(ctl-fixture PRIVATE -O0)

# ctl runs on both hosts. The others would only repeat themselves in a guest, slowly.
hetsched_gtest(ctl
  SOURCES commands.cpp memory.cpp outsider_views.cpp parking.cpp rules.cpp status.cpp watching.cpp
  LINKS ctl-fixture
  NEEDS hetsched-ctl ctl-doctor ctl-svg)
hetsched_gtest(ctl-standalone
  SOURCES rule_warnings.cpp standalone.cpp top.cpp values.cpp LINKS ctl-fixture
  NEEDS hetsched-ctl ctl-top interceptors)
hetsched_gtest(service SECONDS 25
  SOURCES prometheus_test.cpp watcher_test.cpp
    ${PROJECT_SOURCE_DIR}/tools/hetsched-ctl/watch/duty_threads.cpp
  LINKS ctl-fixture NEEDS hetsched-ctl)
hetsched_gtest(config SOURCES config_test.cpp LINKS ctl-fixture NEEDS hetsched-ctl)

hetsched_test_double(start-up-cuda start-up-doubles/libcuda.so.1 SOURCES double/cuda.cpp)
hetsched_test_double(start-up-names start-up-doubles/names.so SOURCES double/names.cpp)
hetsched_test_double(start-up-nvml start-up-doubles/libnvidia-ml.so.1
  SOURCES ../cuda/double/nvml.cpp LINKS card-model nvml-headers)
hetsched_gtest(start-up UNSANITIZED SECONDS 20
  SOURCES devices_test.cpp start_up_test.cpp LINKS ctl-fixture
  NEEDS ctl-doctor hetsched-ctl scan-opencl start-up-cuda start-up-names start-up-nvml)
