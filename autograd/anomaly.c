#include "autograd/anomaly.h"

#include <math.h>
#include <wick/autograd.h>

#include "libtensor/cpu/iterator.h"
#include "libtensor/dispatch/transfer.h"

_Thread_local bool detects_anomalies;

bool wk_set_detect_anomaly(bool enabled)
{
    bool was_enabled = detects_anomalies;
    detects_anomalies = enabled;
    return was_enabled;
}

typedef struct nan_search {
    wk_dtype dtype;
    bool found;
} nan_search;

static void search_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    nan_search *search = context;
    for (int64_t i = 0; i < count && !search->found; i++)
        search->found = isnan(load_real(search->dtype, data[0] + i * strides[0]));
}

static bool has_nan(const wk_tensor *x)
{
    if (!x || !is_floating(x->dtype) || is_hollow(x))
        return false;
    x = on_host(x);
    if (!x)
        return false;
    nan_search search = {x->dtype, false};
    iterator walk;
    iterator_init(&walk, &x, 1);
    iterator_run(&walk, 0, walk.count, search_row, &search);
    return search.found;
}

void check_forward_for_nan(const op_call *call)
{
    for (int i = 0; i < call->input_count; i++) {
        if (has_nan(call->inputs[i]))
            return;
    }
    for (int i = 0; i < call->output_count; i++) {
        if (has_nan(call->outputs[i]))
            record_error(WK_ERROR_AUTOGRAD, "%s made a NaN in its output %d, %s", call->op->name, i,
                         SHAPE_TEXT(call->outputs[i]));
    }
}

void check_backward_for_nan(const op_def *op, const backward_call *call)
{
    for (int i = 0; i < call->output_count; i++) {
        if (has_nan(call->outputs[i].grad))
            return;
    }
    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i].needs_grad && has_nan(call->inputs[i].grad))
            record_error(WK_ERROR_AUTOGRAD, "the derivative of %s made a NaN for its input %d, %s",
                         op->name, i, EXTENTS_TEXT(call->inputs[i].shape));
    }
}
