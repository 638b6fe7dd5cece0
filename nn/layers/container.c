#include <stdio.h>

#include "libtensor/base/list.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/activation.h"
#include "nn/layer.h"

wk_status wk_module_append(wk_module *container, wk_module *child)
{
    API_CALL;
    char name[24];
    snprintf(name, sizeof name, "%" PRId64, wk_child_count(container));
    return wk_register_module(container, name, NULL, child);
}

static wk_module *with_children(wk_module *self, wk_modules children)
{
    if (!check_list(children.items, children.count, "children"))
        return NULL;
    for (int64_t i = 0; !failed() && i < children.count; i++) {
        if (!children.items[i])
            record_error(WK_ERROR_ARGUMENT, "child %" PRId64 " is NULL", i);
        wk_module_append(self, children.items[i]);
    }
    return layer_finish(self);
}

static wk_tensor *first_output(wk_module *child, wk_tensors inputs)
{
    if (inputs.count == 1 && inputs.items[0])
        return wk_forward(child, inputs.items[0]);
    wk_tensor *y = wk_tensor_at(wk_forward_multi(child, inputs), 0);
    return y ? y : fail_null(WK_ERROR_ARGUMENT, "the first child gave no output");
}

/* A ReLU can write over the value before it, unless that is shared or something watches the call.
 */
static bool can_overwrite(wk_module *child, const wk_tensor *x)
{
    return x && is_relu_layer(child) && !child->pre_hooks.first && !child->hooks.first &&
           !this_thread.tracer && is_floating(x->dtype) && is_unshared(x);
}

/* Each value is dropped once the next child has used it, so that memory does not grow with depth.
 */
static wk_tensors sequential_forward(wk_module *self, wk_tensors inputs)
{
    size_t count = self->members[MEMBER_CHILD].count;
    wk_tensor *x = NULL;
    for (size_t i = 0; i < count && !failed(); i++) {
        wk_module *child = child_of(self, i);
        bool overwrites = can_overwrite(child, x);
        if (i + 1 == count && !overwrites)
            return wk_forward_multi(child, inputs);
        wk_tensor *y =
            overwrites ? apply_over(x, &relu_op, INPUTS(x), NULL) : first_output(child, inputs);
        wk_drop(x);
        x = y;
        inputs = (wk_tensors){&x, 1};
    }
    return count > 0 ? wk_tensor_list(&x, 1) : inputs;
}

wk_module *wk_nn_sequential(wk_modules children)
{
    API_CALL;
    return with_children(
        wk_module_new("Sequential", 0,
                      WK_OPTS(wk_module_opts, .forward_multi = sequential_forward)),
        children);
}

wk_module *wk_nn_module_list(wk_modules children)
{
    API_CALL;
    return with_children(wk_module_new("ModuleList", 0, NULL), children);
}

static wk_tensors identity_forward(wk_module *self, wk_tensors inputs)
{
    (void)self;
    return inputs;
}

wk_module *wk_nn_identity(void)
{
    API_CALL;
    return wk_module_new("Identity", 0, WK_OPTS(wk_module_opts, .forward_multi = identity_forward));
}
