# SPDX-License-Identifier: MIT
# Each rtl/NAME_core.v becomes the simulated FPGA's image NAME, a library that libhetsched loads.
add_custom_target(fpga-images)

find_package(verilator QUIET)
if(NOT verilator_FOUND)
  message(NOTICE "There is no Verilator here, so the simulated FPGA will have no images.")
  return()
endif()

# The images are Verilator's code, and so have neither warnings nor sanitizers.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "-w;-pthread" LINK_OPTIONS -pthread)
set(CMAKE_CXX_STANDARD 17)

add_library(verilator-runtime OBJECT
  ${VERILATOR_ROOT}/include/verilated.cpp ${VERILATOR_ROOT}/include/verilated_threads.cpp)
target_include_directories(verilator-runtime SYSTEM PUBLIC
  ${VERILATOR_ROOT}/include ${VERILATOR_ROOT}/include/vltstd)
target_compile_options(verilator-runtime PRIVATE -O0)
set_target_properties(verilator-runtime PROPERTIES UNITY_BUILD ON)

file(GLOB verilog CONFIGURE_DEPENDS rtl/*.v)
# Verilator writes its inputs' paths into the code.
file(RELATIVE_PATH rtl ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/rtl)
foreach(core factor md5)
  # One translation unit for each image compiles fastest, and lets the clock's loop be inlined.
  add_custom_command(OUTPUT ${core}.cc
    COMMAND rm -rf ${core}
    COMMAND ${VERILATOR_BIN} --default-language 1364-2005 -y ${rtl} ${rtl}/${core}_core.v
      --cc --prefix Vcore --Mdir ${core} -O3
      --inline-mult 0 --x-assign fast --x-initial fast --output-split 0 --no-MMD
    COMMAND sh -c "printf '#include \"%s\"\\n' ${core}/*.cpp model.cc >${core}.cc"
    DEPENDS ${verilog}
    VERBATIM)
  add_library(fpga-${core} MODULE ${core}.cc)
  target_include_directories(fpga-${core} PRIVATE sim ${CMAKE_CURRENT_BINARY_DIR}/${core}
    $<TARGET_PROPERTY:runtime,INTERFACE_INCLUDE_DIRECTORIES>)
  target_link_libraries(fpga-${core} PRIVATE verilator-runtime)
  target_compile_options(fpga-${core} PRIVATE -O2 -g0)
  set_target_properties(fpga-${core} PROPERTIES OUTPUT_NAME ${core} PREFIX "" UNITY_BUILD OFF)
  hetsched_export_symbols(fpga-${core} sim/exports.map)
  hetsched_private_file(fpga-${core} fpga)
  add_dependencies(fpga-images fpga-${core})
endforeach()
