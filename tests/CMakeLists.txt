# SPDX-License-Identifier: MIT
include_directories(.)

foreach(folder unit kselftest boost cuda library state ctl usage faults intercept fpga plan graph portable gpu
    python enable manual install containers outsiders slurm fuzz vm)
  add_subdirectory(${folder})
endforeach()
