# SPDX-License-Identifier: MIT
"""Holding a unit for a block of code."""

__all__: list[str] = []
