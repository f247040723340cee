# SPDX-License-Identifier: MIT
find_program(SCDOC scdoc)
if(NOT SCDOC)
  message(NOTICE "There is no scdoc here, so there will be no man pages.")
  return()
endif()

# A program's page includes its --help, so the two cannot disagree.
function(man_page page component)
  string(REGEX MATCH "(.*)\\.([0-9])$" _ ${page})
  set(section ${CMAKE_MATCH_2})
  set(program)
  if(section EQUAL 1)
    set(program $<TARGET_FILE:${CMAKE_MATCH_1}>)
  endif()
  set(file ${PROJECT_BINARY_DIR}/man/${page})
  add_custom_command(OUTPUT ${file}
    COMMAND ./render ${page}.scd ${program} > ${file}
    DEPENDS render ${page}.scd ${program}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  add_custom_target(man-${page} ALL DEPENDS ${file})
  add_dependencies(programs man-${page})
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT ${component})
endfunction()

foreach(page hetsched-ctl.1 hetsched-factor.1 hetsched-heat.1 hetsched-md5.1 hetsched.conf.5)
  man_page(${page} tools)
endforeach()
man_page(hetsched-clc.1 development)
man_page(hetsched_acquire.3 development)

foreach(name acquire_timeout cancel checkpoint checkpoint_timeout enqueue fd last_error poll release
    unit_identity unit_name)
  set(link ${CMAKE_CURRENT_BINARY_DIR}/hetsched_${name}.3)
  file(CREATE_LINK hetsched_acquire.3 ${link} SYMBOLIC)
  install(FILES ${link} DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 COMPONENT development)
endforeach()
