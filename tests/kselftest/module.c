// SPDX-License-Identifier: GPL-2.0
/* The whole ABI, as /dev/hetsched has it. */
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

#include "cases/device.h"
#include "cases/owner.h"
#include "cases/threads.h"
#include "cases/cgroups.h"
#include "cases/allocations.h"
#include "cases/random.h"
