# SPDX-License-Identifier: MIT
hetsched_script_test(slurm run UNSANITIZED NEEDS hetsched-ctl hetsched-md5)
