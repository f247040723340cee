# SPDX-License-Identifier: MIT
hetsched_gtest(outsider-parts SECONDS 5 THREADS
  SOURCES sources_test.cpp throttle_test.cpp LINKS ctl-outsiders)

if(cuda_include)
  hetsched_gtest(outsiders SECONDS 60
    SOURCES watcher_test.cpp LINKS client support-card NEEDS card-programs)
else()
  hetsched_skipped_test(outsiders "there is no CUDA toolkit here")
endif()
