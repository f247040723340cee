// SPDX-License-Identifier: MIT
// The real driver's symbols, read with no lock and no effect on dlerror().
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/// Sets `function`, to null if the driver lacks it. False if only dlsym() can tell.
bool hetsched_driver_symbol(const char *name, void **function);

/// Whether one of the shim's hooks is still exported, which means that the driver has it too.
bool hetsched_is_exported(const void *hook);

/// Null if the driver is not loaded.
const struct link_map *hetsched_driver_map(void);

/// The driver's handle, for dlsym(); null if there is no driver.
void *hetsched_open_driver(void);

/// True in the shim that `enable` installs, which shares no gate with the OpenCL layer.
bool hetsched_has_own_gate(void);

/// In tools.cpp: what a lookup of cuGetExportTable calls, and the function that it gives.
__attribute__((visibility("hidden"))) void hetsched_export_table_looked_up(void);
__attribute__((visibility("hidden"))) int hetsched_get_export_table(const void **table,
                                                                    const void *id);

#ifdef __cplusplus
}
#endif
