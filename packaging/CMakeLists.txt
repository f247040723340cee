# SPDX-License-Identifier: MIT
# What `cmake --install` installs, in the components of the four Debian packages: libraries,
# development, tools and module-source. The libraries and the man pages install themselves.
include(CMakePackageConfigHelpers)

set(HETSCHED_SYSTEMD_DIR "" CACHE STRING "For the service's unit; by default PREFIX/lib/systemd/system")
set(HETSCHED_UDEV_DIR "" CACHE STRING "For the udev rule; by default PREFIX/lib/udev/rules.d")
set(systemd_dir ${HETSCHED_SYSTEMD_DIR})
set(udev_dir ${HETSCHED_UDEV_DIR})
if(NOT systemd_dir)
  set(systemd_dir lib/systemd/system)
endif()
if(NOT udev_dir)
  set(udev_dir lib/udev/rules.d)
endif()

set(source ${PROJECT_SOURCE_DIR})
set(share share/hetsched)

# install_template(COMPONENT FILE DESTINATION): fills in @PREFIX@, @LIBDIR@ and @VERSION@.
function(install_template component file destination)
  cmake_path(ABSOLUTE_PATH file)
  install(CODE "fill_in(\"${file}\" \"${destination}\")" COMPONENT ${component})
endfunction()

function(install_program name component)
  install(TARGETS ${name} ${ARGN} DESTINATION bin COMPONENT ${component})
  install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME ${name}
    COMPONENT ${component})
endfunction()

# For programmers
install_program(hetsched-clc development EXPORT hetsched)
install(DIRECTORY ${source}/include/hetsched ${source}/include/uapi/linux TYPE INCLUDE
  COMPONENT development)
install(FILES ${source}/lib/portable/hetsched-kernels.cmake ${source}/lib/portable/hetsched-portable.mk
  ${source}/lib/portable/kernel-flags DESTINATION ${share}/portable COMPONENT development)
install_template(development kernels.mk.in ${share}/kernels.mk)

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/hetsched)
install(EXPORT hetsched NAMESPACE hetsched:: FILE hetsched-targets.cmake DESTINATION ${package}
  COMPONENT development)
configure_package_config_file(hetsched-config.cmake.in hetsched-config.cmake
  INSTALL_DESTINATION ${package} PATH_VARS share NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(hetsched-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hetsched-config.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/hetsched-config-version.cmake DESTINATION ${package} COMPONENT development)

function(pkg_config name description requires)
  foreach(later PREFIX LIBDIR)
    set(${later} @${later}@)
  endforeach()
  configure_file(hetsched.pc.in ${name}.pc.in @ONLY)
  install_template(development ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc.in
    ${CMAKE_INSTALL_LIBDIR}/pkgconfig/${name}.pc)
endfunction()
pkg_config(hetsched "Fair sharing of accelerators, with tasks that migrate between them" "")
pkg_config(hetsched-graph "Graphs of hetsched tasks, planned and planned again as they run"
  "hetsched = ${PROJECT_VERSION}")
pkg_config(hetsched-portable "One kernel source on every kind of hetsched unit"
  "hetsched = ${PROJECT_VERSION}")

# For administrators and users
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME tools)
foreach(name hetsched-ctl hetsched-factor hetsched-heat hetsched-md5)
  install_program(${name} tools)
endforeach()
install(CODE "link_private_folder()")
install(CODE "offer_configuration(\"${CMAKE_CURRENT_SOURCE_DIR}/hetsched.conf\")")
install(FILES hetsched.conf DESTINATION ${share})
install(PROGRAMS service DESTINATION ${share})
install_template(tools hetsched.service.in ${systemd_dir}/hetsched.service)
install(PROGRAMS prometheus/write-metrics DESTINATION ${share}/prometheus)
install(FILES prometheus/alerts.yml DESTINATION ${share}/prometheus)
install_template(tools prometheus/prometheus.yml.in ${share}/prometheus/prometheus.yml)
install_template(tools prometheus/hetsched-metrics.service.in ${systemd_dir}/hetsched-metrics.service)
install(FILES prometheus/hetsched-metrics.timer DESTINATION ${systemd_dir})
install(FILES 60-hetsched.rules DESTINATION ${udev_dir})
install(PROGRAMS slurm/ask-shards slurm/epilog slurm/prolog slurm/restore slurm/search.sbatch
  slurm/step DESTINATION ${share}/slurm)
install(FILES slurm/gres.conf slurm/job.sh slurm/plugstack.sh slurm/spank.c
  DESTINATION ${share}/slurm)
add_library(hetsched-spank MODULE slurm/spank.c)
set_target_properties(hetsched-spank PROPERTIES PREFIX "" UNITY_BUILD OFF)
hetsched_private_file(hetsched-spank .)
install_template(tools slurm/plugstack.conf ${share}/slurm/plugstack.conf)
install_template(tools slurm/slurm.conf ${share}/slurm/slurm.conf)

install(FILES ${source}/README.md ${source}/CHANGELOG.md TYPE DOC)
install(DIRECTORY ${source}/docs ${source}/LICENSES TYPE DOC)
install(DIRECTORY ${source}/examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES ${source}/tests/plan/data/small.json DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)

# For DKMS
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME module-source)
set(tree src/hetsched-${PROJECT_VERSION})
install(FILES ${source}/Kbuild DESTINATION ${tree})
foreach(folder include/uapi/linux kernel/sched drivers/hetsched)
  install(DIRECTORY ${source}/${folder}/ DESTINATION ${tree}/${folder}
    FILES_MATCHING REGEX "\\.[ch]$" PATTERN user EXCLUDE)
endforeach()
install_template(module-source dkms.conf.in ${tree}/dkms.conf)
