# SPDX-License-Identifier: MIT
# A container has no sanitizer's runtime.
hetsched_gtest(containers UNSANITIZED SECONDS 30
  SOURCES cdi_test.cpp drivers_test.cpp images_test.cpp podman.cpp sharing_test.cpp
  LINKS intercept-fixture support-card support-cuda
  NEEDS card-programs ctl-usage foreign-libraries hetsched-cdi-hook opener tiny-cuda tiny-cuda-next tiny-opencl)
