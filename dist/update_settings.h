/* What decides an update besides the gradients: each group's options, as schedules and hooks have
 * left them, and how many steps each parameter has taken. Ranks that differ in it would drift
 * apart.
 */
#ifndef DIST_UPDATE_SETTINGS_H
#define DIST_UPDATE_SETTINGS_H

#include "dist/agreement.h"

typedef struct update_settings {
    int64_t count;
    const char **names; /* their keys in the state dict */
    double *bounds;     /* each value and its negative, so that a maximum finds both extremes */
} update_settings;

/* They live in the current scope. Their names are added to `call`. */
update_settings read_update_settings(wk_optimizer *optimizer, call_summary *call);

/* Once the ranks have agreed on that call: true on all, or false with an error on all. */
bool check_same_settings(const wk_process_group *group, update_settings settings);

#endif
