# SPDX-License-Identifier: MIT
hetsched_gtest(library-tasks THREADS
  SOURCES moving_test.cpp opencl_test.cpp task_test.cpp
  LINKS hetsched
  NEEDS hetsched-ctl)

hetsched_test_double(scan-cuda doubles/libcuda.so.1 SOURCES cuda_double.cpp)
hetsched_test_double(scan-opencl doubles/libOpenCL.so.1 SOURCES opencl_double.cpp LINKS opencl-headers)
hetsched_gtest(library-scan THREADS
  SOURCES meter_test.cpp scan_test.cpp
  LINKS runtime
  NEEDS scan-cuda scan-opencl)

hetsched_test_double(driver-layer doubles/driver-layer.so SOURCES driver_layer.cpp LINKS opencl-headers)
hetsched_gtest(library-drivers SECONDS 20
  SOURCES drivers_test.cpp exclusion_test.cpp
  LINKS hetsched
  NEEDS driver-layer hetsched-ctl)

set(examples hetsched-ctl hetsched-factor hetsched-md5 hetsched-recurrence)
hetsched_gtest(examples SECONDS 60 SOURCES examples_test.cpp NEEDS ${examples})
hetsched_gtest(examples-migrate THREADS SOURCES examples_migrate_test.cpp NEEDS ${examples})

hetsched_gtest(short-slice UNSANITIZED SOURCES short_slice_test.cpp LINKS client NEEDS hetsched-ctl)
