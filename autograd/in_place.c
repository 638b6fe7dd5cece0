#include "autograd/in_place.h"

#include <math.h>
#include <wick/copy.h>
#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/os/parallel.h"

enum {
    NORM_SCRATCH = 32 << 10
};

static bool is_plain(const wk_tensor *x)
{
    return this_thread.grad_disabled && !this_thread.tracer && !is_hollow(x) && is_dense(x);
}

typedef union number_room {
    double wide;
    float single;
    uint16_t half;
} number_room;

/* Like dense_tensor_over, it is no handle. */
static wk_tensor number_at(number_room *place, wk_dtype dtype, double value)
{
    store_real(dtype, place, value);
    return (wk_tensor){place, dtype, .numel = 1, .contiguous = true};
}

static bool run_over_first(const op_def *op, wk_tensor **inputs, int count)
{
    op_call call = {op,
                    NULL,
                    inputs,
                    inputs,
                    count,
                    .output_count = 1,
                    .overwritten = inputs[0],
                    .device = inputs[0]->device};
    if (failed() || !run_kernel(&call))
        return false;
    inputs[0]->storage->version++;
    return true;
}

bool gradient_add(wk_tensor *sum, wk_tensor *grad)
{
    if (is_plain(sum) && is_plain(grad) && sum->dtype == grad->dtype &&
        sum->device == grad->device && !may_overlap(sum, grad))
        return run_over_first(&add_op, INPUTS(sum, grad));
    return wk_add_(sum, grad);
}

bool gradient_scale(wk_tensor *grad, double factor)
{
    if (!is_plain(grad))
        return wk_mul_(grad, wk_scalar(factor));
    wk_tensor number = number_at(&(number_room){0}, widened_dtype(grad->dtype), factor);
    return run_over_first(&mul_op, INPUTS(grad, &number));
}

bool gradient_clamp(wk_tensor *grad, double bound)
{
    if (!is_plain(grad))
        return wk_clamp_(grad, wk_scalar(-bound), wk_scalar(bound));
    wk_tensor low = number_at(&(number_room){0}, grad->dtype, -bound);
    wk_tensor high = number_at(&(number_room){0}, grad->dtype, bound);
    return run_over_first(&clamp_op, INPUTS(grad, &low, &high));
}

/* It takes as many threads as the scratch memory on the stack serves. */
static bool run_with_little_scratch(op_call call)
{
    _Alignas(DATA_ALIGNMENT) char scratch[NORM_SCRATCH];
    if (failed() || !choose_kernel(&call))
        return false;
    for (int workers = parallel_thread_limit(); workers > 0; workers /= 2) {
        this_thread.workers = workers;
        prepare_kernel(&call);
        if (call.scratch_size <= sizeof scratch) {
            call.scratch = scratch;
            run_prepared(&call);
            return !failed();
        }
    }
    return run_kernel(&call);
}

wk_tensor *gradient_norm_tensor(wk_tensor *grad, double order)
{
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(
        scope, wk_norm(wk_to(grad, widened_dtype(grad->dtype)), order, WK_NO_DIMS, false));
}

double gradient_norm(wk_tensor *grad, double order)
{
    wk_dtype dtype = widened_dtype(grad->dtype);
    if (order != 2 || grad->device || !is_plain(grad)) {
        wk_scope *scope = wk_scope_open();
        double norm = wk_item(gradient_norm_tensor(grad, order));
        wk_scope_close(scope);
        return norm;
    }
    wk_tensor norm = number_at(&(number_room){0}, dtype, 0), *result = &norm;
    p_norm_attrs attrs = {{.dims = (1U << grad->rank) - 1}, order};
    op_call call = {&norm_op, &attrs, &grad, &result, 1, .output_count = 1};
    return run_with_little_scratch(call) ? load_real(dtype, norm.data) : NAN;
}
