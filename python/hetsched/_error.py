# SPDX-License-Identifier: MIT
"""What the package raises when hetsched refuses or fails."""

from typing import Any, Literal

ErrorCode = Literal["usage", "no_unit", "host", "build", "device", "state", "state_file"]


class Error(RuntimeError):
    """A failure whose message gives the cause and the remedy.

    `code` is the name of the C++ API's `Errc`. Later releases may add codes.

    usage       the request is wrong, such as an unknown name or a malformed workload
    no_unit     no unit can take the task
    host        the host refused, or cannot be reached
    build       device code did not compile
    device      a call to a device's driver failed
    state       the state could not be written, or read back
    state_file  the file is corrupt, foreign, newer, in use, or impossible to replace
    """

    __module__ = "hetsched"

    def __init__(self, code: ErrorCode, message: str) -> None:
        super().__init__(message)
        self.code: ErrorCode = code

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, str(self)), self.__dict__
