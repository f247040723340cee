# SPDX-License-Identifier: MIT
# Finds Python and nanobind for the tests. If it cannot, python_problem says why.

set(python_problem "")
set(nanobind_environment ${PROJECT_BINARY_DIR}/obj/nanobind)
if(HETSCHED_SANITIZE)
  set(python_problem "Python is not built with the sanitizers")
  return()
endif()

execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-wheels ${nanobind_environment}
  nanobind==3.1.0 RESULT_VARIABLE failed)
set(Python_EXECUTABLE ${nanobind_environment}/bin/python)
if(failed)
  set(python_problem "nanobind could not be installed; it needs Python 3.10 or later, venv and PyPI")
  return()
endif()

find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  set(python_problem "Python's headers were not found; install python3-dev")
  return()
endif()
find_package(nanobind CONFIG REQUIRED PATHS ${Python_SITELIB}/nanobind/cmake NO_DEFAULT_PATH)
