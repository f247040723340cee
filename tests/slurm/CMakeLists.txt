# SPDX-License-Identifier: MIT
hetsched_script_test(slurm run SECONDS 55 UNSANITIZED
  NEEDS allocator ctl-doctor cuda-memory-job double-nvml hetsched-ctl hetsched-md5 hetsched-spank
    machine-libraries)
hetsched_script_test(slurm-layouts layouts SECONDS 8 UNSANITIZED NEEDS ctl-doctor hetsched-ctl)
hetsched_script_test(slurm-rules rules SECONDS 2 NEEDS hetsched-ctl)
