#include "dist/update_settings.h"

#include <fnmatch.h>
#include <wick/wick.h>

#include "dist/transport.h"

/* Only a schedule reads "initial_lr", and one rank may run the schedule for all. */
static bool is_option(const char *name)
{
    return fnmatch("param_groups.*", name, 0) == 0 && fnmatch("*.initial_lr", name, 0) != 0;
}

update_settings read_update_settings(wk_optimizer *optimizer, call_summary *call)
{
    wk_named_tensors state = wk_optimizer_state_dict(optimizer);
    update_settings settings = {
        .names = wk_handle_new((size_t)state.count * sizeof(const char *), NULL),
        .bounds = wk_handle_new(2 * (size_t)state.count * sizeof(double), NULL)};
    for (int64_t i = 0; i < state.count && wk_error() == WK_OK; i++) {
        wk_named_tensor entry = state.items[i];
        if (wk_dim(entry.tensor) > 0 ||
            !(is_option(entry.name) || fnmatch("state.*.step", entry.name, 0) == 0))
            continue;
        summarize(call, " %s", entry.name);
        double value = wk_item(entry.tensor);
        settings.bounds[2 * settings.count] = value;
        settings.bounds[2 * settings.count + 1] = -value;
        settings.names[settings.count++] = entry.name;
    }
    return settings;
}

bool check_same_settings(const wk_process_group *group, update_settings settings)
{
    if (!reduce_elements(group, settings.bounds, 2 * settings.count, WK_FLOAT64, MPI_MAX))
        return false;
    for (int64_t i = 0; i < settings.count; i++) {
        double most = settings.bounds[2 * i], least = -settings.bounds[2 * i + 1];
        if (least < most)
            return wk_fail(WK_ERROR_ARGUMENT,
                           "the ranks disagree on the optimizer's %s, which is between %.17g and "
                           "%.17g; %s",
                           settings.names[i], least, most,
                           is_option(settings.names[i])
                               ? "set options and step schedules alike on every rank, and "
                                 "all-reduce a metric that a schedule follows"
                               : "load the same optimizer state on every rank");
    }
    return true;
}
