# SPDX-License-Identifier: MIT
target_sources(hetsched-bench PRIVATE scripts.cpp)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/bench/python SYMBOLIC)
if(TARGET python-package)
  add_dependencies(hetsched-bench python-environment python-package)
endif()
