/* Clipping gradients. */
#include <math.h>
#include <wick/arithmetic.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/reduce.h>

#include "libtensor/base/options.h"
#include "optim/optimizer.h"

/* The gradients that exist and are not empty, each once. Recording is then off in this scope. */
static wk_tensors gradients_of(wk_tensors parameters)
{
    parameters = wk_tensor_list(parameters.items, parameters.count); /* which checks it */
    wk_tensor **grads = failed() ? NULL : scope_allocate((size_t)parameters.count, sizeof *grads);
    if (!grads)
        return (wk_tensors){0};
    wk_set_grad_enabled(false);
    map seen = {0};
    int64_t count = 0;
    for (int64_t i = 0; i < parameters.count; i++) {
        wk_tensor *grad = wk_grad(parameters.items[i]);
        if (grad && grad->numel > 0 && !map_get(&seen, (uintptr_t)grad) &&
            map_put(&seen, (uintptr_t)grad, grad))
            grads[count++] = grad;
    }
    map_free(&seen);
    return (wk_tensors){grads, count};
}

/* Halves are widened, since their norm can be too large for them. */
static double total_norm(wk_tensors grads, double order)
{
    double *norms = scope_allocate((size_t)grads.count, sizeof *norms);
    for (int64_t i = 0; norms && i < grads.count; i++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *grad = wk_to(grads.items[i], widened_dtype(grads.items[i]->dtype));
        norms[i] = wk_item(wk_norm(grad, order, WK_NO_DIMS, false));
        wk_scope_close(scope);
    }
    if (grads.count == 0)
        return 0;
    return wk_item(wk_norm(wk_from_array(norms, WK_FLOAT64, WK_DIMS(grads.count), NULL), order,
                           WK_NO_DIMS, false));
}

void wk_clip_grad_opts_init(wk_clip_grad_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_clip_grad_opts, opts, size, .norm_type = 2);
}

double wk_clip_grad_norm_(wk_tensors parameters, double max_norm, const wk_clip_grad_opts *opts)
{
    API_CALL;
    wk_clip_grad_opts o = READ_OPTS(wk_clip_grad_opts, opts);
    if (!(max_norm >= 0))
        record_error(WK_ERROR_ARGUMENT, "max_norm is %g, and must not be negative", max_norm);
    if (!(o.norm_type > 0))
        record_error(WK_ERROR_ARGUMENT, "norm_type is %g, and must be positive", o.norm_type);
    wk_scope *scope = wk_scope_open();
    wk_tensors grads = gradients_of(parameters);
    double norm = total_norm(grads, o.norm_type);
    if (o.error_if_nonfinite && !isfinite(norm))
        record_error(WK_ERROR_AUTOGRAD, "the norm of the gradients is %g", norm);
    double scale = max_norm / (norm + 1e-6);
    for (int64_t i = 0; !(scale >= 1) && i < grads.count; i++)
        wk_mul_(grads.items[i], wk_scalar(scale));
    wk_scope_close(scope);
    return failed() ? NAN : norm;
}

wk_status wk_clip_grad_value_(wk_tensors parameters, double clip_value)
{
    API_CALL;
    if (!(clip_value >= 0))
        record_error(WK_ERROR_ARGUMENT, "clip_value is %g, and must not be negative", clip_value);
    wk_scope *scope = wk_scope_open();
    wk_tensors grads = gradients_of(parameters);
    for (int64_t i = 0; i < grads.count; i++)
        wk_clamp_(grads.items[i], wk_scalar(-clip_value), wk_scalar(clip_value));
    wk_scope_close(scope);
    return wk_error();
}
