/* An observed backward pass runs the layer again in plain ops, and differentiates that. */
#include "libtensor/ops/recurrent.h"

#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/view.h>

#include "autograd/rule.h"

/* An input in the kernel's precision. One that needs a gradient becomes a value of its own, so that
 * the gradient leaves out the paths between inputs, as from the weights to an earlier call's state.
 */
static wk_tensor *plain_input(const backward_input *input, bool keeps_history)
{
    wk_tensor *x = input->value;
    if (x && !keeps_history)
        x = wk_detach(x);
    if (x && is_half(x->dtype))
        x = wk_to(x, WK_FLOAT32);
    if (!x || !input->needs_grad)
        return x;
    return keeps_history ? wk_clone(x) : wk_requires_grad_(x, true);
}

static void composed_backward(backward_call *call)
{
    bool create_graph = wk_set_grad_enabled(true);
    wk_tensor *inputs[RECURRENT_INPUT_COUNT], *wanted[RECURRENT_INPUT_COUNT];
    wk_tensor *outputs[RECURRENT_RECORDS], *grads[RECURRENT_RECORDS];
    int wanted_count = 0, used_count = 0;
    for (int i = 0; i < RECURRENT_INPUT_COUNT; i++) {
        inputs[i] = plain_input(&call->inputs[i], create_graph);
        if (call->inputs[i].needs_grad)
            wanted[wanted_count++] = inputs[i];
    }
    if (failed())
        return;
    recurrent_in_steps(inputs, call->attrs, outputs);
    for (int i = 0; i < RECURRENT_RECORDS && !failed(); i++) {
        if (call->outputs[i].grad && wk_requires_grad(outputs[i])) {
            outputs[used_count] = outputs[i];
            grads[used_count++] = call->outputs[i].grad;
        }
    }
    wk_set_grad_enabled(create_graph);
    if (used_count == 0)
        return;
    wk_tensors found = wk_autograd_grad(
        (wk_tensors){outputs, used_count}, (wk_tensors){wanted, wanted_count},
        WK_OPTS(wk_backward_opts, .grad_outputs = ((wk_tensors){grads, used_count}),
                .create_graph = create_graph, .allow_unused = true));
    for (int i = 0, next = 0; i < RECURRENT_INPUT_COUNT && found.items; i++) {
        if (call->inputs[i].needs_grad)
            call->inputs[i].grad = found.items[next++];
    }
}

/* A device's records suit its own backward kernel alone, so no gradient may span so many elements
 * that the CPU would take that call. */
static wk_tensor *within_reach(wk_tensor *grad)
{
    return grad && grad->device != WK_CPU && span_of(grad) > INT32_MAX ? wk_contiguous(grad) : grad;
}

static void fused_backward(backward_call *call)
{
    recurrent_attrs attrs = *(const recurrent_attrs *)call->attrs;
    wk_tensor *inputs[RECURRENT_INPUT_COUNT + RECURRENT_OUTPUT_COUNT],
        *grads[RECURRENT_INPUT_COUNT];
    for (int i = 0; i < RECURRENT_INPUT_COUNT; i++) {
        inputs[i] = call->inputs[i].value;
        attrs.wanted_grads |= (unsigned)call->inputs[i].needs_grad << i;
    }
    for (int i = 0; i < RECURRENT_RECORDS; i++)
        inputs[RECURRENT_INPUT_COUNT + i] = within_reach(call->outputs[i].grad);
    inputs[RECURRENT_INPUT_COUNT + RECURRENT_RECORDS] = call->outputs[RECURRENT_RECORDS].value;
    apply_multi(&recurrent_backward_op, inputs, COUNT_OF(inputs), &attrs, grads, COUNT_OF(grads));
    for (int i = 0; i < COUNT_OF(grads); i++)
        call->inputs[i].grad = grads[i];
}

static void recurrent_backward(backward_call *call)
{
    if (call->observed || call->output_count <= RECURRENT_RECORDS)
        composed_backward(call);
    else
        fused_backward(call);
}

const rule recurrent_rules[] = {
    {&recurrent_op, recurrent_backward, .keeps = KEEP_INPUTS | KEEP_OUTPUT(RECURRENT_RECORDS)},
    {0},
};
