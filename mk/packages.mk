# SPDX-License-Identifier: MIT
# The Debian packages that each goal needs; tools/setup installs the missing ones.
# A folder's build.mk adds those that only it needs.

BUILD_PACKAGES := g++ libbsd-dev libcereal-dev libcli11-dev libfmt-dev libxxhash-dev \
	nlohmann-json3-dev opencl-c-headers
RUN_PACKAGES := ocl-icd-libopencl1 pocl-opencl-icd
TEST_PACKAGES := clang libclang-rt-dev libc6-dev-i386 lib32gcc-12-dev libgmock-dev libgtest-dev \
	util-linux
LINT_PACKAGES := clang-22 clang-format clang-tidy-22 git libclang-rt-22-dev \
	perl python3-venv shellcheck sparse
