#include "optim/total_norm.h"

#include <math.h>
#include <wick/shape.h>

#include "autograd/in_place.h"

/* No power of a norm is formed, which could overflow. */
static void add_norm(total_norm *total, double own)
{
    double large = fmax(own, total->value), small = fmin(own, total->value);
    if (isnan(own) || isnan(total->value))
        total->value = NAN;
    else if (small == 0 || isinf(large))
        total->value = large;
    else
        total->value = large * pow(1 + pow(small / large, total->order), 1 / total->order);
}

static void read_norms(total_norm *total)
{
    int64_t count = (int64_t)total->unread.count;
    wk_scope *scope = wk_scope_open();
    double *norms = scope_allocate((size_t)count, sizeof *norms);
    wk_to_array(wk_stack((wk_tensors){total->unread.items, count}, 0), norms, WK_FLOAT64, count);
    for (int64_t i = 0; !failed() && i < count; i++)
        add_norm(total, norms[i]);
    wk_scope_close(scope);
    kept_tensors_free(&total->unread);
}

void total_norm_add(total_norm *total, wk_tensor *grad)
{
    if (total->unread.count > 0 && total->unread.items[0]->device != grad->device)
        read_norms(total);
    if (grad->device == WK_CPU)
        add_norm(total, gradient_norm(grad, total->order));
    else
        kept_tensors_add(&total->unread, gradient_norm_tensor(grad, total->order));
}

double total_norm_finish(total_norm *total)
{
    if (total->unread.count > 0)
        read_norms(total);
    return failed() ? NAN : total->value;
}
