# SPDX-License-Identifier: MIT
# Faults among real jobs: on serve here, and on the module in the guests.
hetsched_library(faults-jobs SOURCES job.cpp test_host.cpp LINKS runtime support)

hetsched_gtest(faults SECONDS 30 THREADS
  SOURCES bug_test.cpp client_files_test.cpp descriptors_test.cpp fork_test.cpp holders_test.cpp
    machine_test.cpp privilege_test.cpp recovery_test.cpp serve_test.cpp sharing_test.cpp
    stall_test.cpp
  LINKS faults-jobs serve
  NEEDS ctl-doctor hetsched-ctl hetsched-md5)

hetsched_gtest(waits SECONDS 10 THREADS SOURCES event_loop_test.cpp timeout_test.cpp
  LINKS faults-jobs NEEDS hetsched-ctl)

hetsched_test(chaos THREADS SOURCES chaos.cpp LINKS faults-jobs NEEDS hetsched-ctl hetsched-md5)
