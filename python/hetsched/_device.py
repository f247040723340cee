# SPDX-License-Identifier: MIT
"""The device that a task's code is given, and waiting for its work."""

import ctypes
import functools
import importlib
from typing import Any, Literal

from ._error import Error

Kind = Literal["cpu", "cuda", "opencl"]


class Device(str):
    """Where a task's state is. It is the text that PyTorch takes: "cpu", "cuda:0", "cuda:1".

    kind   "cpu", "cuda" or "opencl"
    unit   the unit's name, as in status(); empty while the state is only being saved
    """

    __module__ = "hetsched"

    kind: Kind
    unit: str
    _handle: int

    def __new__(cls, kind: Kind = "cpu", unit: str = "", _handle: int = 0) -> "Device":
        names = {"cpu": "cpu", "cuda": f"cuda:{_handle}", "opencl": f"opencl:{unit}"}
        device = super().__new__(cls, names[kind])
        device.kind, device.unit, device._handle = kind, unit, _handle
        return device

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)

    @property
    def ordinal(self) -> int:
        """A card's index among those that the process sees, for CuPy or jax.devices("gpu")."""
        self._require("cuda")
        return self._handle

    @property
    def queue(self) -> Any:
        """An OpenCL device's pyopencl.CommandQueue. Finish any other queue before a step ends."""
        self._require("opencl")
        if self._handle not in _queues:
            opencl = importlib.import_module("pyopencl")
            context = opencl.Context([opencl.Device.from_int_ptr(self._handle)])
            _queues.setdefault(self._handle, opencl.CommandQueue(context))
        return _queues[self._handle]

    def _require(self, kind: Kind) -> None:
        if self.kind != kind:
            raise AttributeError(f"device {self} is not of kind {kind}; look at its kind first")


_queues: dict[int, Any] = {}


@functools.cache
def _cuda_driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _finish_card(device: Device) -> None:
    """The frameworks all work in the card's primary context."""
    driver = _cuda_driver()

    def call(name: str, *arguments: Any) -> None:
        if status := getattr(driver, name)(*arguments):
            text = ctypes.c_char_p()
            driver.cuGetErrorName(status, ctypes.byref(text))
            cause = text.value.decode() if text.value else status
            raise Error("device", f"CUDA cannot finish the work on {device}: {cause}")

    card, flags, active, context = (
        ctypes.c_int(),
        ctypes.c_uint(),
        ctypes.c_int(),
        ctypes.c_void_p(),
    )
    call("cuDeviceGet", ctypes.byref(card), device.ordinal)
    call("cuDevicePrimaryCtxGetState", card, ctypes.byref(flags), ctypes.byref(active))
    if not active.value:
        return
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), card)
    try:
        call("cuCtxPushCurrent_v2", context)
        try:
            call("cuCtxSynchronize")
        finally:
            driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    finally:
        driver.cuDevicePrimaryCtxRelease_v2(card)


def finish(device: Device) -> None:
    """Waits for the work that is queued on the device."""
    if device.kind == "cuda":
        _finish_card(device)
    elif device.kind == "opencl" and device._handle in _queues:
        device.queue.finish()
