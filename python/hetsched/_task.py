# SPDX-License-Identifier: MIT
"""Tasks that save, resume and migrate."""

__all__: list[str] = []
