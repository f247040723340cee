# SPDX-License-Identifier: MIT
hetsched_script_test(slurm run SECONDS 45 UNSANITIZED
  NEEDS allocator ctl-doctor hetsched-ctl hetsched-md5 hetsched-spank machine-libraries)
hetsched_script_test(slurm-layouts layouts SECONDS 3 UNSANITIZED NEEDS ctl-doctor hetsched-ctl)
hetsched_script_test(slurm-rules rules SECONDS 2 NEEDS hetsched-ctl)
