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

hetsched_gtest(launching-threads THREADS SOURCES launching_threads_test.cpp LINKS gate NEEDS hetsched-ctl)

hetsched_gtest(footprints SECONDS 15 THREADS
  SOURCES footprint_test.cpp memory_user.cpp memory_wait_test.cpp parking_test.cpp
  LINKS gate
  NEEDS hetsched-ctl)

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

# Other people's loaders and older run-time libraries. The tests of those that cannot be had are skipped.
set(scripts ${PROJECT_SOURCE_DIR}/scripts)
add_custom_target(foreign-libraries
  COMMAND ${scripts}/install-wheels nvidia-opencl nvidia-cuda-opencl==13.5.25 || true
  COMMAND ${scripts}/unpack-debs bullseye bullseye ocl-icd-libopencl1 || true
  COMMAND ${scripts}/install-conda-packages ${PROJECT_BINARY_DIR}/tests/conda
    libstdcxx-ng=9.5.0 ocl-icd=2.3.4 sysroot_linux-64=2.28 || true
  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# These three are linked as the interceptors are, so that they too run on glibc 2.28.
hetsched_test_program(opener SOURCES opener.c LINKS glibc-compat opencl-headers)
hetsched_test_double(tiny-opencl tiny/libtiny-opencl.so SOURCES tiny_opencl.c
  LINKS glibc-compat opencl-headers)
hetsched_test_double(tiny-cuda tiny/libcuda.so.1 SOURCES tiny_cuda.c LINKS glibc-compat)
# The same driver after an upgrade, with the older kind of hash table, and behind another library.
hetsched_test_double(tiny-cuda-next tiny-next/libcuda.so.1 SOURCES tiny_cuda_next.c
  LINKS -Wl,--no-as-needed,--hash-style=sysv tiny-cuda-behind)
hetsched_test_double(tiny-cuda-behind tiny-next/libtiny-behind.so SOURCES tiny_cuda.c
  LINKS -Wl,-Bsymbolic-functions)
set_property(TARGET tiny-cuda-next PROPERTY INSTALL_RPATH $ORIGIN)
target_link_options(tiny-cuda PRIVATE LINKER:-Bsymbolic-functions)
hetsched_test_double(tiny-vdso tiny/libtiny-vdso.so SOURCES tiny_cuda_next.c
  LINKS -fuse-ld=bfd -Wl,-Ttext-segment=0xffffffffff700000)
hetsched_test_program(entry-subject SOURCES entry_subject.cpp LINKS tiny-cuda -Wl,-z,now)

hetsched_gtest(loaders UNSANITIZED SECONDS 20
  SOURCES bypass_test.cpp entry_test.cpp loaders_test.cpp runtime_test.cpp
  LINKS intercept-fixture intercept-setup
  NEEDS first-device foreign-libraries hetsched-ctl interceptors opener pip-pyopencl subject
    entry-subject tiny-cuda tiny-cuda-next tiny-opencl tiny-vdso)

hetsched_test_program(job-printer SOURCES job_printer.cpp LINKS gate park-client)
hetsched_gtest(enabled-programs UNSANITIZED SECONDS 15
  SOURCES enabled_test.cpp job_test.cpp outage_test.cpp
  LINKS gate intercept-fixture
  NEEDS hetsched-ctl interceptors job-printer opener tiny-cuda tiny-opencl)

hetsched_test_program(allocator SOURCES allocator.cpp LINKS support OpenCL::OpenCL)
hetsched_test_double(card-opencl tiny/libcard-opencl.so SOURCES card_opencl.cpp LINKS opencl-headers)
target_compile_options(allocator PRIVATE -O0)
target_compile_options(card-opencl PRIVATE -O0)

hetsched_gtest(opencl-memory UNSANITIZED SECONDS 15
  SOURCES opencl_memory_test.cpp
  LINKS intercept-fixture
  NEEDS allocator card-opencl foreign-libraries hetsched-ctl interceptors)

# Real programs cannot load a layer that was built with a sanitizer.
hetsched_test_file(sum.py sum.py)
hetsched_gtest(real-programs UNSANITIZED SECONDS 60
  SOURCES programs_test.cpp
  LINKS intercept-fixture
  NEEDS hetsched-ctl interceptors pip-pyopencl)
