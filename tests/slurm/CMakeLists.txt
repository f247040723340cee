# SPDX-License-Identifier: MIT
hetsched_script_test(slurm run SECONDS 25 UNSANITIZED NEEDS hetsched-ctl hetsched-md5)
