// SPDX-License-Identifier: MIT
// Each runs a page's block of C on the unit gpu0, with work for five steps.
#pragma once

int steps_in_readme(void);
int steps_in_library(void);
