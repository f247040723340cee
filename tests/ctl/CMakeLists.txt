# SPDX-License-Identifier: MIT
hetsched_library(ctl-fixture SOURCES fixture.cpp LINKS ctl-common support-gtest)
target_compile_options(ctl-fixture PRIVATE -O0)

# ctl runs on both hosts. The others would only repeat themselves in a guest, slowly.
hetsched_gtest(ctl
  SOURCES commands.cpp rules.cpp status.cpp watching.cpp LINKS ctl-fixture
  NEEDS hetsched-ctl ctl-doctor ctl-svg)
hetsched_gtest(ctl-standalone
  SOURCES rule_warnings.cpp standalone.cpp top.cpp values.cpp LINKS ctl-fixture
  NEEDS hetsched-ctl ctl-top interceptors)
hetsched_gtest(config SOURCES config_test.cpp LINKS ctl-fixture NEEDS hetsched-ctl)
