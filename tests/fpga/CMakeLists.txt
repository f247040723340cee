# SPDX-License-Identifier: MIT
hetsched_gtest(fpga
  SOURCES bridge.cpp config_test.cpp cores_test.cpp examples_test.cpp turns_test.cpp uio_test.cpp
  LINKS example-jobs support-fpga runtime
  NEEDS fpga-images hetsched-ctl hetsched-factor hetsched-md5)

# A program of its own, because it must not start OpenCL before it forks.
hetsched_test_double(accelerator-layer doubles/accelerator-layer.so
  SOURCES accelerator_layer.cpp LINKS opencl-headers)
hetsched_gtest(fpga-accelerator
  SOURCES accelerator_test.cpp
  LINKS support-fpga runtime
  NEEDS accelerator-layer hetsched-ctl)
