/* The gradient mode, and a tensor's own gradient. */
#include <wick/autograd.h>

#include "autograd/hook.h"
#include "autograd/tape.h"
#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"

bool wk_set_grad_enabled(bool enabled)
{
    bool was_enabled = wk_is_grad_enabled();
    this_thread.grad_disabled = !enabled;
    return was_enabled;
}

bool wk_is_grad_enabled(void)
{
    return !this_thread.grad_disabled;
}

bool wk_requires_grad(const wk_tensor *x)
{
    API_CALL;
    return PRESENT(x) && edge_of(x).node;
}

bool wk_is_leaf(const wk_tensor *x)
{
    API_CALL;
    if (!PRESENT(x))
        return false;
    tape_edge edge = edge_of(x);
    return !edge.node || !edge.node->rule;
}

void unwatch_leaf(wk_tensor *x)
{
    if (x->requires_grad)
        edge_of(x).node->outputs[0].collector =
            NULL; /* also for graphs that are already recorded */
    x->requires_grad = false;
}

wk_tensor *wk_requires_grad_(wk_tensor *x, bool requires_grad)
{
    API_CALL;
    if (!READY(x))
        return NULL;
    if (!wk_is_leaf(x) && !requires_grad)
        return fail_null(WK_ERROR_AUTOGRAD,
                         "only a leaf can stop requiring a gradient; use wk_detach");
    if (!requires_grad)
        unwatch_leaf(x);
    else if (!x->requires_grad)
        watch_leaf(x);
    return failed() ? NULL : wk_share(x);
}

wk_tensor *wk_retain_grad(wk_tensor *x)
{
    API_CALL;
    if (!READY(x))
        return NULL;
    tape_edge edge = edge_of(x);
    if (!edge.node)
        return fail_null(WK_ERROR_AUTOGRAD, "the tensor does not require a gradient");
    edge.node->outputs[edge.output].collector = x->record;
    return wk_share(x);
}

wk_tensor *wk_grad(const wk_tensor *x)
{
    API_CALL;
    note_side_effect("reads a stored gradient");
    return PRESENT(x) && x->record ? wk_share(((grad_record *)x->record)->grad) : NULL;
}

wk_status wk_set_grad(wk_tensor *x, wk_tensor *grad)
{
    API_CALL;
    if (!READY(x, grad) || !check_same_shape(grad, x, "the gradient") ||
        !check_same_dtype(grad, x, "the gradient"))
        return wk_error();
    if (grad == x || (grad->origin && grad->storage == x->storage))
        record_error(WK_ERROR_ARGUMENT, "a tensor cannot be its own gradient");
    else if (check_gradient_device(grad, x) && record_of(x))
        store_grad(x->record, grad);
    return wk_error();
}

void wk_clear_grad(wk_tensor *x)
{
    API_CALL;
    if (PRESENT(x) && x->record)
        store_grad(x->record, NULL);
}
