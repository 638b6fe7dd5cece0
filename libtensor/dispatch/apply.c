#include "libtensor/dispatch/apply.h"

#include "libtensor/dispatch/casting.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/on_device.h"
#include "libtensor/tensor/view_origin.h"

const observer *tape_observer;

bool is_recorded(wk_tensor *const *inputs, int input_count)
{
    bool requires_grad = false;
    for (int i = 0; i < input_count; i++) {
        if (inputs[i]) {
            view_refresh(inputs[i]);
            requires_grad |= inputs[i]->requires_grad;
        }
    }
    return requires_grad && !this_thread.grad_disabled;
}

bool infer_call(op_call *call)
{
    const op_def *op = call->op;
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = NULL;
    return (!op->dtypes || check_dtype_in(call->inputs[0], op->dtypes, "the input")) &&
           op->infer(call);
}

/* Whether the kernel is left out, and the outputs have shapes but no values. */
static bool gives_hollow_outputs(const op_call *call)
{
    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i] && is_hollow(call->inputs[i]))
            return true;
    }
    int64_t limit = this_thread.hollow_from;
    for (int i = 0; limit > 0 && i < call->output_count; i++) {
        if (call->outputs[i] && call->outputs[i]->numel >= limit)
            return true;
    }
    return call->skips_kernel;
}

bool locate_outputs(op_call *call)
{
    bool is_unplaced = !call->has_device;
    int devices = call->device;
    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i]) {
            is_unplaced &= call->inputs[i]->is_unplaced;
            devices |= call->inputs[i]->device;
        }
    }
    if (devices != WK_CPU && !choose_device(call))
        return false;
    for (int i = 0; i < call->output_count; i++) {
        if (call->outputs[i]) {
            call->outputs[i]->device = (uint8_t)call->device;
            call->outputs[i]->is_unplaced = is_unplaced;
        }
    }
    return true;
}

static bool begin_updates(const op_call *call)
{
    for (unsigned i = 0, updated = call->op->updated_inputs; updated; i++, updated >>= 1) {
        if (updated & 1 && call->inputs[i] && !begin_host_write(call->inputs[i]))
            return false;
    }
    return true;
}

static bool takes_spent_memory(const op_call *call)
{
    const wk_tensor *spent = call->spent;
    wk_tensor *output = call->outputs[0];
    if (!output || output->dtype != spent->dtype || output->device != spent->device ||
        !same_layout(output, spent))
        return false;
    tensor_attach(output, spent->storage, spent->offset, output->strides);
    return true;
}

static bool compute_outputs(op_call *call)
{
    if (call->output_count == 1 && call->outputs[0] && call->outputs[0]->storage)
        return view_record_origin(call);

    bool hollow = gives_hollow_outputs(call);
    int first_new = call->spent && !hollow && takes_spent_memory(call);
    for (int i = first_new; i < call->output_count; i++) {
        if (call->outputs[i] && !tensor_allocate(call->outputs[i], hollow))
            return false;
    }
    return hollow || (begin_updates(call) && run_kernel(call));
}

bool apply_call(op_call *call)
{
    const thread_state *thread = &this_thread; /* found once, since every op comes through here */
    if (thread->error)
        return false;
    bool recorded = is_recorded(call->inputs, call->input_count);
    const observer *tracer = thread->tracer;
    if (thread->error || !infer_call(call) || !locate_outputs(call))
        return false;
    if (tracer)
        tracer->before_kernel(call);
    if (thread->error || !compute_outputs(call))
        return false;
    if (tracer)
        tracer->after_op(call);
    if (recorded)
        tape_observer->after_op(call);
    return thread->error == WK_OK;
}

static inline bool apply_or_clear(op_call *call)
{
    bool casts = call->op->flags & (OP_AUTOCAST_HALF | OP_AUTOCAST_FLOAT32) && this_thread.autocast;
    if (casts ? apply_with_casts(call) : apply_call(call))
        return true;
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = NULL;
    return false;
}

bool apply_multi_over(const wk_tensor *spent, const op_def *op, wk_tensor *const *inputs,
                      int input_count, const void *attrs, wk_tensor **outputs, int output_count)
{
    return apply_or_clear(
        &(op_call){op, attrs, inputs, outputs, input_count, output_count, .spent = spent});
}

wk_tensor *apply_on(wk_device device, const op_def *op, wk_tensor *const *inputs, int input_count,
                    const void *attrs)
{
    wk_tensor *output;
    bool has_device = device != WK_INFER_DEVICE;
    apply_or_clear(&(op_call){op, attrs, inputs, &output, input_count, .output_count = 1,
                              .device = has_device ? device : WK_CPU, .has_device = has_device});
    return output;
}

wk_tensor *apply_over(const wk_tensor *spent, const op_def *op, wk_tensor *const *inputs,
                      int input_count, const void *attrs)
{
    wk_tensor *output;
    apply_multi_over(spent, op, inputs, input_count, attrs, &output, 1);
    return output;
}

bool apply_multi(const op_def *op, wk_tensor *const *inputs, int input_count, const void *attrs,
                 wk_tensor **outputs, int output_count)
{
    return apply_multi_over(NULL, op, inputs, input_count, attrs, outputs, output_count);
}

wk_tensor *apply(const op_def *op, wk_tensor *const *inputs, int input_count, const void *attrs)
{
    return apply_over(NULL, op, inputs, input_count, attrs);
}
