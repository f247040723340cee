# SPDX-License-Identifier: MIT
if(HETSCHED_SANITIZE)
  return()
elseif(python_problem)
  hetsched_skipped_test(python "${python_problem}")
  return()
endif()

add_custom_target(python-environment
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-wheels ${PROJECT_BINARY_DIR}/tests/python-environment
    mypy==2.5.* networkx>=3.4,<3.7 numpy>=2.2,<2.5 pyopencl==2026.1.* pytest==9.2.*
    scikit-build-core==1.2.*
  VERBATIM)
hetsched_script_test(python run UNSANITIZED SECONDS 60
  NEEDS ctl-all python-environment python-package interceptors cuda-double tiny-cuda)
