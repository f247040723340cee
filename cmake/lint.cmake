# SPDX-License-Identifier: MIT
# The target lint: the checks in scripts/lint, and clang-tidy.

add_custom_target(lint)
foreach(check divisions format includes kernel-style kernel-test-style patches python shell sparse
    verilog)
  add_custom_target(lint-${check} COMMAND scripts/lint ${check} ${PROJECT_BINARY_DIR}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMENT "Linting: ${check}")
  add_dependencies(lint lint-${check})
endforeach()
if(NOT python_problem)
  add_dependencies(lint-python python-environment python-package)
endif()

# clang-tidy reads each file alone, whether or not this configuration builds it. From version 22 on
# it passes over system headers, which halves its time.
set(HETSCHED_CLANG_VERSION 22 CACHE STRING "Of clang-tidy, and of the clang that precompiles for it")

set(globs)
foreach(folder bench demo examples lib packaging python tests tools)
  list(APPEND globs ${folder}/*.c ${folder}/*.cpp)
endforeach()
file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${globs})
list(FILTER sources EXCLUDE REGEX "^tests/(boost|kselftest|fuzz|vm)/.*\\.c$")

# Paths are absolute, since Ninja reads those in a dependency file from the build folder.
set(flags -D_GNU_SOURCE -DHETSCHED_VERSION="0" -I${PROJECT_SOURCE_DIR})
foreach(folder include include/uapi kernel lib tests tools)
  list(APPEND flags -I${PROJECT_SOURCE_DIR}/${folder})
endforeach()
foreach(folder IN LISTS cgraph_INCLUDE_DIRS)
  list(APPEND flags -isystem${folder})
endforeach()
list(APPEND flags -isystem${nvml_copy} -idirafter${libclang_INCLUDE_DIR})
if(python_problem)
  list(FILTER sources EXCLUDE REGEX "^python/")
else()
  list(APPEND flags -isystem${Python_INCLUDE_DIRS} -isystem${NB_DIR}/include)
endif()
if(NOT cuda_include)
  list(FILTER sources EXCLUDE REGEX "^bench/machine/cuda_burst|^tests/(cuda/double|gpu)/|^tests/cuda/(card_test|compile|memory_job|tenant)|^lib/runtime/cuda/[^a]")
elseif(cuda_include STREQUAL /usr/include)
  list(APPEND flags -DHETSCHED_CUDA)
else()
  list(APPEND flags -DHETSCHED_CUDA -isystem${cuda_include})
endif()

get_property(generated GLOBAL PROPERTY HETSCHED_GENERATED_HEADERS)
get_property(generated_folders GLOBAL PROPERTY HETSCHED_GENERATED_FOLDERS)
list(TRANSFORM generated_folders PREPEND -iquote)
list(APPEND flags ${generated_folders})

# An upgraded header keeps its package's date, which may be older than the precompiled header's.
# clang-tidy would then refuse the precompiled header, and nothing would rebuild it.
file(GLOB installed_packages /var/lib/dpkg/status)

set(out ${PROJECT_BINARY_DIR}/obj/tidy)
foreach(header tests/support/precompiled cmake/precompiled)
  set(pch ${out}/${header}.pch)
  add_custom_command(OUTPUT ${pch}
    COMMAND clang++-${HETSCHED_CLANG_VERSION} -std=c++20 -D_GNU_SOURCE -fpch-instantiate-templates
      -MD -MF ${pch}.d -x c++-header -o ${pch} ${PROJECT_SOURCE_DIR}/${header}.hpp
    DEPENDS ${installed_packages}
    DEPFILE ${pch}.d)
endforeach()

set(stamps)
foreach(source IN LISTS sources)
  set(stamp ${out}/${source}.clean)
  if(source MATCHES "^tests/(.*_test|ctl/.*)\\.cpp$")
    set(pch ${out}/tests/support/precompiled.pch)
  else()
    set(pch ${out}/cmake/precompiled.pch)
  endif()
  if(source MATCHES "\\.c$")
    set(language -std=gnu11)
  else()
    set(language -std=c++20 -include-pch ${pch})
  endif()
  add_custom_command(OUTPUT ${stamp}
    COMMAND clang-tidy-${HETSCHED_CLANG_VERSION} --quiet ${PROJECT_SOURCE_DIR}/${source} --
      ${language} ${flags} -Wp,-dependency-file,${stamp}.d,-MT,${stamp}
    COMMAND touch ${stamp}
    DEPENDS ${source} .clang-tidy ${pch} ${generated}
    DEPFILE ${stamp}.d
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMENT "clang-tidy ${source}"
    VERBATIM)
  list(APPEND stamps ${stamp})
endforeach()
add_custom_target(lint-tidy DEPENDS ${stamps})
add_dependencies(lint lint-tidy)
