// SPDX-License-Identifier: MIT
// What `hetsched-ctl run` and the interceptors agree on.
#pragma once

#include <array>

namespace hetsched::intercept {

/// From the folder of hetsched-ctl to that of the interceptors, and their names there.
inline constexpr const char *library_folder = "../lib/hetsched";
inline constexpr const char *layer_file = "libhetsched-opencl.so";
inline constexpr const char *shim_file = "libhetsched-cuda.so";
inline constexpr const char *gate_file = "libhetsched-gate.so";
inline constexpr const char *park_helper_file = "hetsched-park";

/// Their folder inside a container. It is not in /run, which the container's init may cover.
inline constexpr const char *container_folder = "/.hetsched";

/// The name of a memfd that a process maps once the OpenCL layer is in the way of its launches.
inline constexpr const char *attached_mark = "hetsched-opencl-attached";

/// The drivers that an OpenCL loader takes before the installed ones. The layer comes first, and
/// then its path with this suffix, which names no file but shows that the list goes on.
inline constexpr const char *drivers_variable = "OCL_ICD_FILENAMES";
inline constexpr const char *sentinel_suffix = ".next";
/// All that may name the layer. ocl-icd 2.2.14 has the second.
inline constexpr std::array layer_variables{"OPENCL_LAYERS", "OCL_ICD_LAYERS", drivers_variable};
/// The name of the tasks in listings.
inline constexpr const char *name_variable = "HETSCHED_RUN_NAME";
/// The job that the process belongs to: a 64-bit decimal number other than 0. `run` always sets
/// it. A Slurm job's processes go by SLURM_JOB_ID instead.
inline constexpr const char *job_variable = "HETSCHED_RUN_JOB";
/// From `run --memory`: "BYTES:ID", both decimal and not 0. Processes with the same ID share the
/// limit on each unit.
inline constexpr const char *memory_variable = "HETSCHED_RUN_MEMORY";
/// The device that OpenCL lists first: its identities, the most reliable first, between spaces.
inline constexpr const char *device_variable = "HETSCHED_RUN_DEVICE";
/// The path of the RunStats.
inline constexpr const char *stats_variable = "HETSCHED_RUN_STATS";
/// Set if the user has been told that there is no host.
inline constexpr const char *no_host_variable = "HETSCHED_RUN_NO_HOST";

} // namespace hetsched::intercept
