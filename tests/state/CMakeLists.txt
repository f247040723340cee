# SPDX-License-Identifier: MIT
# State files, recovery from failed units, and moving work by hand.
hetsched_gtest(state THREADS
  SOURCES examples_test.cpp exception_test.cpp file_test.cpp identity_test.cpp recovery_test.cpp
    sharing_test.cpp
  LINKS hetsched
  NEEDS hetsched-ctl hetsched-factor hetsched-md5)
hetsched_gtest(state-signals THREADS SOURCES signals_test.cpp LINKS hetsched NEEDS hetsched-ctl)
