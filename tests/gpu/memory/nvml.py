# SPDX-License-Identifier: MIT
"""NVML's figures for one card, which hetsched's are checked against."""

import ctypes


class ProcessInfo(ctypes.Structure):
    """nvmlProcessInfo_v2_t."""

    _fields_ = (
        ("pid", ctypes.c_uint),
        ("memory", ctypes.c_ulonglong),
        ("gpu_instance", ctypes.c_uint),
        ("compute_instance", ctypes.c_uint),
    )


class NvmlCard:
    def __init__(self, uuid: str) -> None:
        """Raises OSError if NVML does not start, or has no whole card with that UUID."""
        self.library = ctypes.CDLL("libnvidia-ml.so.1")
        self.handle = ctypes.c_void_p()
        self.call("nvmlInit_v2")
        self.call("nvmlDeviceGetHandleByUUID", f"GPU-{uuid}".encode(), ctypes.byref(self.handle))

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, function)(*arguments):
            raise OSError(f"{function} gave error {status}")

    def free(self) -> int:
        total_free_used = (ctypes.c_ulonglong * 3)()
        self.call("nvmlDeviceGetMemoryInfo", self.handle, total_free_used)
        return int(total_free_used[1])

    def used_by(self, pid: int) -> int | None:
        """None if NVML does not list that pid, as in a container."""
        processes = (ProcessInfo * 256)()
        count = ctypes.c_uint(len(processes))
        function = "nvmlDeviceGetComputeRunningProcesses_v3"
        self.call(function, self.handle, ctypes.byref(count), processes)
        return next((one.memory for one in processes[: count.value] if one.pid == pid), None)
