# SPDX-License-Identifier: MIT
"""A fair scheduler for GPUs and FPGAs."""

from . import _core
from ._acquire import *  # noqa: F403
from ._error import Error as Error
from ._plan import *  # noqa: F403
from ._status import *  # noqa: F403
from ._task import *  # noqa: F403

__version__: str = _core.version
