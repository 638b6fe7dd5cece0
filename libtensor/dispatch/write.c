#include "libtensor/dispatch/write.h"

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/copy.h"
#include "libtensor/tensor/view_origin.h"
#include <wick/device.h>

wk_tensor *tensor_snapshot(const wk_tensor *x)
{
    wk_tensor *copy = tensor_describe(x->dtype, x->sizes, x->rank);
    if (!copy)
        return NULL;
    tensor_order_like(copy, x);
    copy->device = x->device;
    if (!tensor_allocate(copy, is_hollow(x)) || (!is_hollow(x) && !transfer_elements(copy, x)))
        return NULL;
    copy->is_unplaced = x->is_unplaced;
    copy->serial = x->serial;
    copy->is_number = x->is_number;
    return copy;
}

static bool notify_host_access(const wk_tensor *x, bool writes)
{
    const observer *tracer = this_thread.tracer;
    if (tracer && !failed()) {
        view_refresh(x);
        tracer->before_host_access(x, writes);
        if (failed())
            return false;
    }
    return !is_hollow(x) || fail_for_lack_of_values();
}

bool fail_for_lack_of_values(void)
{
    this_thread.lacked_values = true;
    return fail(WK_ERROR_TRACE, "values are needed on the host that were not computed, as they are "
                                "not in a branch that the example does not take");
}

bool begin_host_read(const wk_tensor *x)
{
    return notify_host_access(x, false);
}

bool begin_host_write(wk_tensor *x)
{
    if (!notify_host_access(x, true))
        return false;
    x->storage->version++;
    return true;
}

/* Views never interleave their dimensions, so one that steps inside an inner one overlaps it. */
static bool check_distinct_elements(const wk_tensor *x)
{
    if (x->contiguous)
        return true;
    int order[WK_MAX_DIMS];
    tensor_memory_order(x, order);
    int64_t span = 1;
    for (int i = x->rank - 1; i >= 0; i--) {
        int d = order[i];
        if (x->sizes[d] > 1 && x->strides[d] < span)
            return fail(WK_ERROR_ARGUMENT,
                        "several elements of the target %s share memory; write to a wk_clone of it",
                        SHAPE_TEXT(x));
        span += (x->sizes[d] - 1) * x->strides[d];
    }
    return true;
}

bool check_result_fits(const wk_tensor *target, const wk_tensor *result)
{
    if (!same_shape(target, result))
        return fail(WK_ERROR_SHAPE, "the result %s does not fit the target %s", SHAPE_TEXT(result),
                    SHAPE_TEXT(target));
    if (dtypes[result->dtype].kind > dtypes[target->dtype].kind)
        return fail(WK_ERROR_DTYPE, "a result of %s cannot be written into a target of %s",
                    wk_dtype_name(result->dtype), wk_dtype_name(target->dtype));
    return true;
}

/* What a write does to the tensors that the observers know. */
typedef struct new_values {
    wk_tensor *base, *base_value;
    wk_tensor *owner, *owner_value; /* the tensor whose gradient history changes */
} new_values;

/* Runs the ops that give the new values, for the observers alone: their kernels are skipped. */
static bool derive_new_values(wk_tensor *target, wk_tensor *source, bool recorded, new_values *to)
{
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.hollow_from = 1;
    wk_tensor *x = target;
    wk_tensor *value = apply_on(target->device, &copy_op, INPUTS(target, source), NULL);
    for (; value && x->origin; x = x->origin->parent) {
        if (!to->owner && x->origin->history != VIEW_TRACKED) {
            if (recorded && x->origin->history == VIEW_UNRECORDED)
                record_error(WK_ERROR_AUTOGRAD, "the target is a view that was made with gradients "
                                                "off, so a write to it cannot be recorded");
            to->owner = x;
            to->owner_value = value;
            this_thread.grad_disabled = true;
        }
        op_call call = view_origin_call(x->origin);
        value = call.op->write_back(&call, value);
    }
    this_thread.hollow_from = hollow_from;
    to->base = x;
    to->base_value = value;
    if (!to->owner) {
        to->owner = x;
        to->owner_value = value;
    }
    return value && !failed();
}

static bool write_observed(wk_tensor *target, wk_tensor *source, bool recorded)
{
    const observer *tracer = this_thread.tracer;
    new_values changed = {0};
    if (!derive_new_values(target, source, recorded, &changed))
        return false;
    if (recorded)
        tape_observer->before_write(changed.owner);
    if (tracer)
        tracer->before_write(changed.base);
    wk_tensor *stable = may_overlap(target, source) ? tensor_snapshot(source) : source;
    if (failed())
        return false;
    if (changed.owner_value->requires_grad)
        tape_observer->after_write(changed.owner, changed.owner_value);
    if (failed())
        return false;

    if (!is_hollow(target) && !is_hollow(stable) && !overwrite_elements(target, stable))
        return false;
    target->storage->version++;
    changed.base->serial = changed.base_value->serial;
    if (tracer)
        tracer->after_write(changed.base, changed.base_value);
    return !failed();
}

/* An elementwise kernel can overwrite an input only if it reads each element where it writes it. */
static bool can_write_directly(const op_call *call, const wk_tensor *target)
{
    for (int i = 0; i < call->input_count; i++) {
        const wk_tensor *x = call->inputs[i];
        if (x && is_hollow(x))
            return false;
        if (x && x != target && may_overlap(x, target) &&
            (x->data != target->data || x->dtype != target->dtype || !same_layout(x, target)))
            return false;
    }
    return call->outputs[0]->dtype == target->dtype && call->device == target->device &&
           !is_hollow(target);
}

static bool check_same_device(const wk_tensor *target, const op_call *call)
{
    return call->device == target->device || target->is_unplaced ||
           fail(WK_ERROR_DEVICE,
                "the target is on %s, and the result would be on %s; move one with wk_to_device",
                wk_device_name(target->device), wk_device_name(call->device));
}

static bool write_result(op_call *call, wk_tensor *target)
{
    wk_tensor *base = target->origin ? target->origin->base : target;
    bool recorded = is_recorded(call->inputs, call->input_count);
    recorded |= is_recorded(INPUTS(target, base));
    if (!check_distinct_elements(target) || !infer_call(call) || !locate_outputs(call) ||
        !check_result_fits(target, call->outputs[0]) || !check_same_device(target, call))
        return false;

    if (!recorded && !this_thread.tracer && can_write_directly(call, target)) {
        call->outputs[0] = target;
        if (failed() || !run_kernel(call))
            return false;
        target->storage->version++;
        return true;
    }
    if (call->op == &copy_op)
        return write_observed(target, call->inputs[1], recorded);
    return apply_call(call) && write_observed(target, call->outputs[0], recorded);
}

wk_tensor *apply_in_place(wk_tensor *target, const op_def *op, wk_tensor *const *inputs,
                          int input_count, const void *attrs)
{
    wk_tensor *result = NULL;
    op_call call = {.op = op,
                    .attrs = attrs,
                    .inputs = inputs,
                    .input_count = input_count,
                    .outputs = &result,
                    .output_count = 1,
                    .overwritten = target,
                    .device = op->flags & OP_TRANSFERS ? target->device : WK_CPU,
                    .has_device = op->flags & OP_TRANSFERS};
    wk_scope *scope = wk_scope_open();
    bool written = !failed() && write_result(&call, target);
    return wk_scope_return(scope, written ? target : NULL);
}
