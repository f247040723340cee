# SPDX-License-Identifier: MIT
hetsched_library(devices
  SOURCES cpu.cpp cuda.cpp cuda_driver.cpp fpga.cpp fpga_config.cpp hardware.cpp identity.cpp
    opencl.cpp opencl_loader.cpp scan.cpp
  LINKS base cuda-headers opencl-headers)
