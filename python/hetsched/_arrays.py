# SPDX-License-Identifier: MIT
"""The bytes of NumPy's, PyTorch's and JAX's arrays, without a second copy of them.

An array's elements are stored with its axes in the order that they have in memory, and come back in
that layout, on which the speed and the rounding of later steps may depend.
"""

import ctypes
import importlib
import math
import sys
from collections.abc import Generator, Iterator
from typing import Any

Description = dict[str, Any]

# The most that is copied at a time, of an array that is scattered or is on a device.
_PIECE_BYTES = 8 << 20


def _pieces(array: Any, item_bytes: int) -> Iterator[Any]:
    """Consecutive views that cover the array."""
    size = math.prod(array.shape) * item_bytes
    if size == 0:
        return
    if size <= _PIECE_BYTES or not array.shape:
        yield array
    elif rows := _PIECE_BYTES // (size // len(array)):
        for first in range(0, len(array), rows):
            yield array[first : first + rows]
    else:
        for row in range(len(array)):
            yield from _pieces(array[row, ...], item_bytes)


def _axes_in_memory(strides: tuple[int, ...]) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def _inverse(axes: list[int]) -> list[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)


class Family:
    """The arrays of one library, whose module has the family's name."""

    name: str

    @property
    def module(self) -> Any:
        return importlib.import_module(self.name)

    def owns(self, value: object) -> bool:
        raise NotImplementedError

    def describe(self, array: Any) -> Description:
        """All but its elements. Raises TypeError, with the reason, if it cannot be saved."""
        raise NotImplementedError

    def buffers(self, array: Any, saved: Description) -> Iterator[Any]:
        raise NotImplementedError

    def restore(self, saved: Description, into: Any) -> Generator[Any, None, Any]:
        """Yields buffers to fill, and returns the array: `into`, if that can be written."""
        raise NotImplementedError

    def locate(self, view: Any, array: Any) -> Description | None:
        """Where the view lies in the array, if it does."""
        return None

    def view(self, array: Any, saved: Description) -> Any:
        """The reverse of locate(), whose result `saved` includes."""
        raise NotImplementedError


class _NumPy(Family):
    name = "numpy"

    def owns(self, value: object) -> bool:
        return type(value) in (self.module.ndarray, self.module.memmap)

    def describe(self, array: Any) -> Description:
        dtype = array.dtype
        if dtype.hasobject:
            raise TypeError("an array of Python objects, which only pickle could save")
        # Packages such as ml_dtypes add types that only their names tell apart.
        is_added = dtype.isbuiltin == 2
        return {
            "dtype": dtype.name if is_added else self.module.lib.format.dtype_to_descr(dtype),
            "shape": list(array.shape),
            "axes": _axes_in_memory(array.strides),
        }

    def locate(self, view: Any, array: Any) -> Description | None:
        if view.base is None or view.dtype != array.dtype or not array.flags.forc:
            return None
        offset = view.ctypes.data - array.ctypes.data
        return {"offset": offset, "strides": view.strides} if 0 <= offset < array.nbytes else None

    def view(self, array: Any, saved: Description) -> Any:
        memory = array.reshape(-1, order="A").view(self.module.uint8)
        return self.module.ndarray(
            saved["shape"], array.dtype, memory, saved["offset"], saved["strides"]
        )

    def _bytes(self, piece: Any) -> Any:
        return piece.reshape(-1).view(self.module.uint8)

    def buffers(self, array: Any, saved: Description) -> Iterator[Any]:
        for piece in _pieces(array.transpose(saved["axes"]), array.itemsize):
            yield self._bytes(self.module.ascontiguousarray(piece))

    def restore(self, saved: Description, into: Any) -> Generator[Any, None, Any]:
        numpy, axes = self.module, saved["axes"]
        dtype = numpy.lib.format.descr_to_dtype(saved["dtype"])
        if dtype.hasobject:
            raise ValueError("it has an array of Python objects")
        if into is None or not into.flags.writeable:
            into = numpy.empty([saved["shape"][axis] for axis in axes], dtype)
            if axes != sorted(axes):
                into = into.transpose(_inverse(axes))
        for piece in _pieces(into.transpose(axes), into.itemsize):
            if piece.flags.c_contiguous:
                yield self._bytes(piece)
            else:
                staged = numpy.empty(piece.shape, dtype)
                yield self._bytes(staged)
                piece[...] = staged
        return into


class _Torch(Family):
    name = "torch"

    def owns(self, value: object) -> bool:
        return type(value) in (self.module.Tensor, self.module.nn.Parameter)

    def describe(self, array: Any) -> Description:
        torch = self.module
        if array.layout != torch.strided or array.is_quantized or array.is_nested or array.is_meta:
            raise TypeError("a sparse, quantized, nested or meta tensor; keep dense ones instead")
        return {
            "dtype": str(array.dtype).removeprefix("torch."),
            "shape": list(array.shape),
            "axes": _axes_in_memory(array.stride()),
            "requires_grad": array.requires_grad,
            "parameter": isinstance(array, torch.nn.Parameter),
        }

    def locate(self, view: Any, array: Any) -> Description | None:
        start = view.untyped_storage().data_ptr()
        if start and start == array.untyped_storage().data_ptr() and view.dtype == array.dtype:
            return {"offset": view.storage_offset(), "strides": view.stride()}
        return None

    def view(self, array: Any, saved: Description) -> Any:
        return array.detach().as_strided(saved["shape"], saved["strides"], saved["offset"])

    @staticmethod
    def _bytes(piece: Any) -> Any:
        """Valid for as long as the tensor lives."""
        return (ctypes.c_char * (piece.numel() * piece.element_size())).from_address(
            piece.data_ptr()
        )

    def buffers(self, array: Any, saved: Description) -> Iterator[Any]:
        for piece in _pieces(array.detach().permute(saved["axes"]), array.element_size()):
            plain = piece.cpu().resolve_conj().resolve_neg().contiguous()
            yield self._bytes(plain)

    def restore(self, saved: Description, into: Any) -> Generator[Any, None, Any]:
        torch, axes = self.module, saved["axes"]
        dtype = getattr(torch, saved["dtype"])
        if into is None or (0 in into.stride() and not into.is_contiguous()):  # as from expand()
            shape = [saved["shape"][axis] for axis in axes]
            into = torch.empty(shape, dtype=dtype, device="cpu").permute(_inverse(axes)).detach()
            if saved["parameter"]:
                into = torch.nn.Parameter(into, requires_grad=False)
        for piece in _pieces(into.detach().permute(axes), into.element_size()):
            if piece.is_cpu and piece.is_contiguous() and not (piece.is_conj() or piece.is_neg()):
                yield self._bytes(piece)
            else:
                staged = torch.empty(piece.shape, dtype=dtype, device="cpu")
                yield self._bytes(staged)
                piece.copy_(staged)
        if into.is_leaf:
            into.requires_grad_(saved["requires_grad"])
        return into


class _Jax(Family):
    """On the CPU, NumPy can view these arrays. They never change, so each comes back as a new one."""

    name = "jax"

    def owns(self, value: object) -> bool:
        return isinstance(value, self.module.Array)

    def _is_key(self, array: Any) -> bool:
        jax = self.module
        return bool(jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key))

    def _view(self, array: Any) -> Any:
        return NUMPY.module.asarray(
            self.module.random.key_data(array) if self._is_key(array) else array
        )

    def describe(self, array: Any) -> Description:
        key = str(self.module.random.key_impl(array)) if self._is_key(array) else None
        return {**NUMPY.describe(self._view(array)), "key": key, "weak": array.aval.weak_type}

    def buffers(self, array: Any, saved: Description) -> Iterator[Any]:
        return NUMPY.buffers(self._view(array), saved)

    def restore(self, saved: Description, into: Any) -> Generator[Any, None, Any]:
        jax = self.module
        data = yield from NUMPY.restore(saved, None)
        cpu = jax.devices("cpu")[0]
        with jax.default_device(cpu):
            array = jax.numpy.asarray(data)
            # A weak type, which comes from a Python number, gives way to any other in arithmetic.
            if saved["weak"]:
                array = jax.numpy.full(data.shape, data.dtype.type(0).item()).at[...].set(array)
            if saved["key"]:
                array = jax.random.wrap_key_data(array, impl=saved["key"])
        return jax.device_put(array, cpu)  # or else steps would run on JAX's default device


NUMPY = _NumPy()
FAMILIES = {family.name: family for family in (NUMPY, _Torch(), _Jax())}


def family_of(value: object) -> Family | None:
    """Imports nothing: a program that has a library's array has imported the library."""
    for name, family in FAMILIES.items():
        if name in sys.modules and family.owns(value):
            return family
    return None
