# SPDX-License-Identifier: MIT
find_package(OpenCL REQUIRED)

hetsched_library(intercept-fixture SOURCES fixture.cpp LINKS runtime support-gtest)
target_compile_options(intercept-fixture PRIVATE -O0)

hetsched_test_program(subject SOURCES subject.cpp LINKS support OpenCL::OpenCL)
target_compile_options(subject PRIVATE -O0)

hetsched_gtest(intercept SECONDS 30 THREADS
  SOURCES gate_test.cpp layer_test.cpp measuring_test.cpp refusal_test.cpp run_test.cpp
  LINKS gate intercept-fixture
  NEEDS hetsched hetsched-ctl interceptors subject)

hetsched_test_program(first-device SOURCES first_device.cpp LINKS devices-identify OpenCL::OpenCL)
hetsched_test_double(listing-driver listing-driver/libcuda.so.1 SOURCES listing_driver.cpp)

hetsched_gtest(placement UNSANITIZED SECONDS 15
  SOURCES estimate_test.cpp placement_test.cpp ${PROJECT_SOURCE_DIR}/tools/hetsched-ctl/run/estimate.cpp
  LINKS ctl-common intercept-fixture support-cuda
  NEEDS cuda-double first-device hetsched-ctl interceptors listing-driver)
if(cuda_include)
  add_dependencies(test-placement cuda-launcher)
endif()

# PyPI's PyOpenCL brings its own ICD loader, ocl-icd 2.3.5. Without PyPI, its test is skipped.
add_custom_target(pip-pyopencl
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-wheels ${PROJECT_BINARY_DIR}/tests/pip-pyopencl
    pyopencl==2026.1.5 || true)

# Real programs cannot load a layer that was built with a sanitizer.
hetsched_test_file(sum.py sum.py)
hetsched_gtest(real-programs UNSANITIZED SECONDS 60
  SOURCES programs_test.cpp
  LINKS intercept-fixture
  NEEDS hetsched-ctl interceptors pip-pyopencl)
