#include "dist/drift.h"

#include <math.h>
#include <wick/wick.h>

#include "dist/transport.h"

enum {
    SAMPLES = 8,
    BOUNDS = 2 * SAMPLES
};

static void sample(wk_tensor *parameter, wk_tensor *samples, int64_t row)
{
    wk_scope *scope = wk_scope_open();
    int64_t step = wk_numel(parameter) / SAMPLES + 1;
    wk_tensor *some = wk_slice(wk_reshape(wk_detach(parameter), WK_DIMS(-1)), 0, 0, WK_END, step);
    wk_copy_(wk_narrow(samples, 0, row * BOUNDS, wk_numel(some)), some);
    wk_scope_close(scope);
}

/* It holds every parameter's values exactly. Not all devices have float64. */
static wk_dtype sample_dtype(wk_tensors parameters)
{
    for (int64_t i = 0; i < parameters.count; i++) {
        if (wk_dtype_of(parameters.items[i]) == WK_FLOAT64)
            return WK_FLOAT64;
    }
    return WK_FLOAT32;
}

/* The samples meet where the parameters are, so that a device is waited for once. */
drift_probe probe_parameters(wk_optimizer *optimizer, call_summary *call)
{
    wk_tensors all = wk_optimizer_parameters(optimizer, NULL);
    double *bounds = wk_handle_new((size_t)all.count * BOUNDS * sizeof(double), NULL);
    summarize(call, " and %lld parameters", (long long)all.count);
    wk_device device = all.count > 0 ? wk_device_of(all.items[0]) : WK_CPU;
    wk_tensor *samples =
        wk_zeros(WK_DIMS(all.count * BOUNDS),
                 WK_OPTS(wk_tensor_opts, .dtype = sample_dtype(all), .device = device));
    for (int64_t i = 0; i < all.count && wk_error() == WK_OK; i++) {
        if (wk_requires_grad(all.items[i]))
            sample(all.items[i], samples, i);
    }
    wk_to_array(samples, bounds, WK_FLOAT64, all.count * BOUNDS);
    for (int64_t i = 0; i < all.count * BOUNDS && wk_error() == WK_OK; i++)
        bounds[i] = i % BOUNDS >= SAMPLES ? -bounds[i - SAMPLES]
                    : isfinite(bounds[i]) ? bounds[i]
                                          : 0;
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
