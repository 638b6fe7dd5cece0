#include <wick/wick.h>

#include "dist/agreement.h"
#include "dist/transport.h"

/* A contiguous copy on the CPU, with no history. */
static wk_tensor *plain_copy(wk_tensor *x, wk_dtype dtype)
{
    wk_tensor *copy = wk_empty(wk_shape(x), WK_OPTS(wk_tensor_opts, .dtype = dtype));
    return wk_copy_(copy, wk_detach(x));
}

/* A result is computed outside the custom op that gives it a gradient, since a failed rank calls
 * no op but must still join the exchange. */
typedef struct differentiable_call {
    wk_process_group *group;
    wk_tensor *result; /* until the op has been called */
    bool gathers;
} differentiable_call;

static void destroy_call(void *self)
{
    wk_release(((differentiable_call *)self)->group);
}

static wk_tensors give_result(wk_op_context *context, wk_tensors inputs, void *user)
{
    (void)context;
    (void)inputs;
    return WK_TENSORS(((differentiable_call *)user)->result);
}

static wk_tensors sum_gradients(wk_op_context *context, wk_tensors grads, void *user)
{
    (void)context;
    const differentiable_call *call = user;
    wk_tensor *sum = wk_all_reduce(grads.items[0], WK_REDUCE_SUM, call->group);
    return WK_TENSORS(call->gathers ? wk_select(sum, 0, wk_rank(call->group)) : sum);
}

/* The result on the device of `x`. */
static wk_tensor *with_gradient(wk_tensor *result, wk_tensor *x, wk_process_group *group,
                                bool gathers)
{
    result = wk_to_device(result, wk_device_of(x));
    if (!result || !wk_requires_grad(x))
        return result;
    differentiable_call *call = wk_handle_new(sizeof *call, destroy_call);
    if (!call)
        return NULL;
    *call = (differentiable_call){wk_keep(group), result, gathers};
    wk_custom_op *op = wk_custom_op_new(gathers ? "all_gather" : "all_reduce", give_result,
                                        sum_gradients, wk_keep(call), wk_release);
    return wk_tensor_at(wk_custom_op_call(op, WK_TENSORS(x)), 0);
}

wk_tensor *wk_all_gather(wk_tensor *x, wk_process_group *group)
{
    wk_scope *scope = wk_scope_open();
    call_summary call = {.text = "wk_all_gather of"};
    summarize_tensor(&call, x);
    wk_tensor *all = NULL;
    if (wk_error() == WK_OK) {
        wk_tensor *row = wk_unsqueeze(wk_detach(x), 0);
        wk_dims shape = wk_shape(row);
        shape.items[0] = wk_world_size(group);
        all = wk_empty(shape, WK_OPTS(wk_tensor_opts, .dtype = wk_dtype_of(x)));
        wk_copy_(wk_narrow(all, 0, wk_rank(group), 1), row);
    }
    char *bytes = wk_data(all);
    bool done = agree(group, &call) &&
                gather_bytes(group, bytes, wk_numel(x) * (int64_t)wk_dtype_size(wk_dtype_of(x)));
    return wk_scope_return(scope, done ? with_gradient(all, x, group, true) : NULL);
}

wk_tensors wk_all_gather_list(wk_tensor *x, wk_process_group *group)
{
    return wk_unbind(wk_all_gather(x, group), 0);
}

static wk_tensor *reduce_with_mpi(wk_tensor *x, wk_reduce_op op, wk_process_group *group,
                                  const call_summary *call)
{
    wk_dtype dtype = wk_dtype_of(x);
    wk_tensor *total = plain_copy(x, transport_dtype(dtype));
    void *elements = wk_data(total);
    bool is_max = op == WK_REDUCE_MAX || (op == WK_REDUCE_SUM && dtype == WK_BOOL);
    MPI_Op mpi_op = is_max ? MPI_MAX : op == WK_REDUCE_MIN ? MPI_MIN : MPI_SUM;
    if (!agree(group, call) ||
        !reduce_elements(group, elements, wk_numel(x), transport_dtype(dtype), mpi_op))
        return NULL;
    total = with_gradient(total, x, group, false);
    return wk_to(op == WK_REDUCE_MEAN ? wk_div(total, wk_scalar(wk_world_size(group))) : total,
                 dtype);
}

/* MPI's minimum and maximum lose NaN, and do not tell whose value won. Open MPI 4.1 also compares
 * uint64 as signed, and saturates narrow sums. So those go through a gather and wick's own ops. */
static bool mpi_reduces_exactly(wk_reduce_op op, wk_dtype dtype)
{
    if (op == WK_REDUCE_MIN || op == WK_REDUCE_MAX)
        return !wk_dtype_is_floating_point(dtype) && dtype != WK_UINT64;
    return dtype == WK_BOOL || wk_dtype_is_floating_point(dtype) || wk_dtype_size(dtype) >= 4;
}

static wk_tensor *reduce_gathered(wk_tensor *all, wk_reduce_op op)
{
    if (op == WK_REDUCE_SUM)
        return wk_type_as(wk_sum(all, WK_DIMS(0), false), all);
    return op == WK_REDUCE_MAX ? wk_amax(all, WK_DIMS(0), false) : wk_amin(all, WK_DIMS(0), false);
}

wk_tensor *wk_all_reduce(wk_tensor *x, wk_reduce_op op, wk_process_group *group)
{
    static const char *const names[] = {"sum", "mean", "min", "max"};
    wk_scope *scope = wk_scope_open();
    call_summary call = {.text = "wk_all_reduce"};
    if ((unsigned)op > WK_REDUCE_MAX)
        wk_fail(WK_ERROR_ARGUMENT, "wk_all_reduce: %d is not a reduction", (int)op);
    else
        summarize(&call, " for the %s of", names[op]);
    summarize_tensor(&call, x);
    if (op == WK_REDUCE_MEAN && !wk_dtype_is_floating_point(wk_dtype_of(x)))
        wk_fail(WK_ERROR_DTYPE, "%s: the dtype must be floating", call.text);
    if (mpi_reduces_exactly(op, wk_dtype_of(x)))
        return wk_scope_return(scope, reduce_with_mpi(x, op, group, &call));
    return wk_scope_return(scope, agree(group, &call) ? reduce_gathered(wk_all_gather(x, group), op)
                                                      : NULL);
}

wk_tensor *wk_broadcast_(wk_tensor *x, int root, wk_process_group *group)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    call_summary call = {.text = "wk_broadcast_"};
    summarize(&call, " from rank %d of", root);
    summarize_tensor(&call, x);
    if (root < 0 || root >= wk_world_size(group))
        wk_fail(WK_ERROR_ARGUMENT, "%s: there are only %d ranks", call.text, wk_world_size(group));
    wk_tensor *copy = plain_copy(x, wk_dtype_of(x));
    void *bytes = wk_data(copy);
    if (agree(group, &call) &&
        broadcast_bytes(group, bytes, wk_numel(x) * (int64_t)wk_dtype_size(wk_dtype_of(x)), root) &&
        wk_rank(group) != root)
        wk_copy_(x, copy);
    return wk_scope_return(scope, wk_error() == WK_OK ? x : NULL);
}

wk_status wk_barrier(wk_process_group *group)
{
    agree(group, &(call_summary){.text = "wk_barrier"});
    return wk_error();
}
