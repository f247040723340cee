# SPDX-License-Identifier: MIT
hetsched_gtest(usage SECONDS 20
  SOURCES command_test.cpp socket_test.cpp store_test.cpp watcher_test.cpp
  LINKS ctl-fixture ctl-usage-store
  NEEDS ctl-usage hetsched-ctl usage-names)
hetsched_test_double(usage-names usage-names.so SOURCES names.cpp)
