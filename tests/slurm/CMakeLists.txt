# SPDX-License-Identifier: MIT
hetsched_script_test(slurm run SECONDS 25 UNSANITIZED NEEDS ctl-doctor hetsched-ctl hetsched-md5)
hetsched_script_test(slurm-layouts layouts SECONDS 3 UNSANITIZED NEEDS ctl-doctor hetsched-ctl)
