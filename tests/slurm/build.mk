# SPDX-License-Identifier: MIT

TEST_PACKAGES += iproute2 jq libslurm-dev munge slurm-client slurmctld slurmd

$(BUILD)/tests/slurm: tests/slurm/run | $(CTL) $(BUILD)/bin/hetsched-md5
	@mkdir -p $(@D) && cp $< $@

TEST_PROGRAMS += $(if $(SANITIZE),,$(BUILD)/tests/slurm)
