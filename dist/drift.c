#include "dist/drift.h"

#include <math.h>
#include <wick/wick.h>

#include "dist/transport.h"

enum {
    SAMPLES = 8,
    BOUNDS = 2 * SAMPLES
};

static void sample(wk_tensor *parameter, double *bounds)
{
    wk_scope *scope = wk_scope_open();
    int64_t step = wk_numel(parameter) / SAMPLES + 1;
    wk_tensor *some = wk_slice(wk_reshape(wk_detach(parameter), WK_DIMS(-1)), 0, 0, WK_END, step);
    if (some)
        wk_to_array(some, bounds, WK_FLOAT64, wk_numel(some));
    for (int i = 0; i < SAMPLES; i++) {
        bounds[i] = isfinite(bounds[i]) ? bounds[i] : 0;
        bounds[SAMPLES + i] = -bounds[i];
    }
    wk_scope_close(scope);
}

drift_probe probe_parameters(wk_optimizer *optimizer, call_summary *call)
{
    wk_tensors all = wk_optimizer_parameters(optimizer, NULL);
    double *bounds = wk_handle_new((size_t)all.count * BOUNDS * sizeof(double), NULL);
    summarize(call, " and %lld parameters", (long long)all.count);
    for (int64_t i = 0; i < all.count && wk_error() == WK_OK; i++) {
        if (wk_requires_grad(all.items[i]))
            sample(all.items[i], bounds + i * BOUNDS);
    }
    return (drift_probe){all, bounds};
}

/* The allowance is for all samples together, since one alone may be passing through 0. */
bool check_no_drift(const wk_process_group *group, drift_probe probe)
{
    if (!reduce_elements(group, probe.bounds, probe.parameters.count * BOUNDS, WK_FLOAT64, MPI_MAX))
        return false;
    double excess = 0, widest = 0;
    int64_t worst = 0;
    for (int64_t i = 0; i < probe.parameters.count; i++) {
        const double *bounds = probe.bounds + i * BOUNDS;
        bool is_half = wk_dtype_size(wk_dtype_of(probe.parameters.items[i])) < sizeof(float);
        for (int k = 0; k < SAMPLES; k++) {
            double gap = bounds[k] + bounds[SAMPLES + k];
            excess += gap - fabs(bounds[k]) * (is_half ? 2e-2 : 1e-4);
            if (gap > widest) {
                widest = gap;
                worst = i;
            }
        }
    }
    return excess <= 0 ||
           wk_fail(WK_ERROR_ARGUMENT,
                   "the ranks' weights have drifted apart, by %.3g in the optimizer's parameter "
                   "%lld; give every rank the same optimizer and hooks, and change or load weights "
                   "on all of them",
                   widest, (long long)worst);
}
