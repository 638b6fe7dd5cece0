/* Clipping gradients. */
#include <math.h>
#include <wick/autograd.h>

#include "autograd/in_place.h"
#include "autograd/tape.h"
#include "libtensor/base/options.h"
#include "optim/total_norm.h"

static wk_tensor *stored_grad(const wk_tensor *x)
{
    return x && x->record ? ((grad_record *)x->record)->grad : NULL;
}

/* Visits the gradients that exist and are not empty, each once, with recording off. */
static void visit_gradients(wk_tensors parameters, void (*visit)(wk_tensor *, void *), void *job)
{
    if (failed() || !check_tensor_list(parameters, "parameter", false))
        return;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    for (int64_t i = 0; i < parameters.count && !failed(); i++) {
        wk_tensor *grad = stored_grad(parameters.items[i]);
        if (grad && grad->numel > 0 && !grad->is_marked) {
            visit(grad, job);
            grad->is_marked = true;
        }
    }
    for (int64_t i = 0; i < parameters.count; i++) {
        if (stored_grad(parameters.items[i]))
            stored_grad(parameters.items[i])->is_marked = false;
    }
    wk_scope_close(scope);
}

static void add_to_norm(wk_tensor *grad, void *total)
{
    total_norm_add(total, grad);
}

static void scale(wk_tensor *grad, void *factor)
{
    gradient_scale(grad, *(double *)factor);
}

static void clamp(wk_tensor *grad, void *bound)
{
    gradient_clamp(grad, *(double *)bound);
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
    total_norm total = {.order = o.norm_type};
    visit_gradients(parameters, add_to_norm, &total);
    double norm = total_norm_finish(&total);
    if (o.error_if_nonfinite && !isfinite(norm))
        record_error(WK_ERROR_AUTOGRAD, "the norm of the gradients is %g", norm);
    double factor = max_norm / (norm + 1e-6);
    if (!(factor >= 1))
        visit_gradients(parameters, scale, &factor);
    return failed() ? NAN : norm;
}

wk_status wk_clip_grad_value_(wk_tensors parameters, double clip_value)
{
    API_CALL;
    if (!(clip_value >= 0))
        record_error(WK_ERROR_ARGUMENT, "clip_value is %g, and must not be negative", clip_value);
    visit_gradients(parameters, clamp, &clip_value);
    return wk_error();
}
