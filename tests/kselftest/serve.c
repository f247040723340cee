// SPDX-License-Identifier: GPL-2.0
/* The part of the ABI that every host has. */
#include "harness.h"

#include "cases/arguments.h"
#include "cases/units.h"
#include "cases/grants.h"
#include "cases/waits.h"
#include "cases/moves.h"
#include "cases/lists.h"
#include "cases/users.h"
#include "cases/rules.h"
#include "cases/overlap.h"
#include "cases/footprints.h"
#include "cases/totals.h"
#include "cases/outsiders.h"
#include "cases/limits.h"
