# SPDX-License-Identifier: MIT
add_library(abi INTERFACE)
target_include_directories(abi INTERFACE uapi)

add_library(public-headers INTERFACE)
target_include_directories(public-headers INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(public-headers INTERFACE abi cereal::cereal)
