# SPDX-License-Identifier: MIT
# Identifying OpenCL and CUDA devices. The interceptors link only this part.
hetsched_library(devices-identify
  SOURCES cuda.cpp hardware.cpp identity.cpp nvml.cpp opencl.cpp opencl_loader.cpp signal_guard.cpp
  LINKS base nvml-headers opencl-headers)

hetsched_library(devices
  SOURCES cpu.cpp cuda_driver.cpp cuda_start.cpp fpga.cpp fpga_config.cpp mig.cpp scan.cpp
  LINKS base-error cuda-headers devices-identify)
