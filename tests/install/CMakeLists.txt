# SPDX-License-Identifier: MIT
hetsched_script_test(install run SECONDS 60 UNSANITIZED NEEDS programs)
hetsched_script_test(build-rules build-rules UNSANITIZED)
