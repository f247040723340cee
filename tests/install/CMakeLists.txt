# SPDX-License-Identifier: MIT
hetsched_script_test(install run SECONDS 60 UNSANITIZED NEEDS programs)
hetsched_script_test(build-rules build-rules UNSANITIZED)

# What `make check-deb` runs in its guest, besides the packages.
hetsched_test_program(make-card SOURCES make_card.cpp LINKS card-model)
add_custom_target(deb-guest-programs)
add_dependencies(deb-guest-programs card-programs hetsched-demo make-card opener)
