# SPDX-License-Identifier: MIT

include tests/support/sources.mk
