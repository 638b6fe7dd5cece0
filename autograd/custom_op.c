#include "autograd/custom_op.h"

#include <string.h>
#include <wick/autograd.h>
#include <wick/copy.h>

#include "autograd/saved.h"
#include "libtensor/base/callback.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/creation.h"

struct wk_custom_op {
    user_data user;
    wk_op_function forward, backward;
    op_def definition;
    rule derivative;
    char name[];
};

/* The node's inputs are the op's, followed by one for each saved tensor. A saved output is NULL
 * there and is kept as an output, since an edge from a node to itself would be a cycle. */
struct wk_op_context {
    wk_custom_op *op;
    int input_count;
    LIST_OF(wk_tensor *) to_save; /* retained until the forward function is over */
    int *saved_outputs;           /* for each saved tensor, which output it is, or -1 */
    wk_tensor *const *inputs;     /* during the forward function, if it is recorded */
    const backward_call *pass;    /* during the backward function */
};

static void destroy_op(void *self)
{
    wk_custom_op *op = self;
    release(op->definition.symbolics);
    free_user_data(op->user);
}

static void forget_tensors_to_save(wk_op_context *context)
{
    while (context->to_save.count > 0)
        release(context->to_save.items[--context->to_save.count]);
}

static void destroy_context(void *self)
{
    wk_op_context *context = self;
    forget_tensors_to_save(context);
    memory_free(context->to_save.items);
    memory_free(context->saved_outputs);
    release(context->op);
}

static wk_tensors call_user(wk_op_function function, wk_op_context *context, wk_tensors tensors)
{
    USER_CALLBACK;
    return failed() ? (wk_tensors){0} : function(context, tensors, context->op->user.pointer);
}

static bool check_gradient(const backward_input *x, int index, const char *op_name)
{
    return !x->grad || !x->needs_grad ||
           broadcasts_to(concrete_dims(x->shape), shape_of(x->grad)) ||
           fail(WK_ERROR_SHAPE, "the backward function of %s gave a gradient %s for input %d, %s",
                op_name, SHAPE_TEXT(x->grad), index, EXTENTS_TEXT(x->shape));
}

static void custom_backward(backward_call *call)
{
    wk_op_context *context = wk_handle_new_of("wk_op_context", sizeof *context, NULL);
    if (!context)
        return;
    *context = *(const wk_op_context *)call->attrs;
    context->pass = call;
    wk_tensor **grads = scope_allocate((size_t)call->output_count, sizeof(wk_tensor *));
    for (int i = 0; grads && i < call->output_count; i++) {
        const backward_output *output = &call->outputs[i];
        /* The function may write to its gradients, which other tensors must not share then. */
        if (!output->grad)
            grads[i] = full_of(output->shape, output->dtype, 0);
        else
            grads[i] = output->grad == call->spent ? output->grad : wk_clone(output->grad);
    }
    wk_tensors results =
        call_user(context->op->backward, context, (wk_tensors){grads, call->output_count});
    if (results.count != context->input_count || !results.items)
        record_error(WK_ERROR_AUTOGRAD,
                     "the backward function of %s gave %" PRId64 " gradients for %d inputs",
                     context->op->name, results.count, context->input_count);
    check_tensor_list(results, "the backward function's gradient", true);
    for (int i = 0; i < context->input_count && results.items && !failed(); i++) {
        call->inputs[i].grad = results.items[i];
        check_gradient(&call->inputs[i], i, context->op->name);
    }
}

wk_custom_op *wk_custom_op_new(const char *name, wk_op_function forward, wk_op_function backward,
                               void *user, wk_destructor destroy)
{
    API_CALL;
    bool valid = READY(name) && FUNCTION_PRESENT(forward) && FUNCTION_PRESENT(backward);
    size_t name_size = valid ? strlen(name) + 1 : 0;
    wk_custom_op *op = callback_new_of("wk_custom_op", valid, sizeof *op + name_size, destroy_op,
                                       (user_data){user, destroy});
    if (!op)
        return NULL;
    op->forward = forward;
    op->backward = backward;
    op->definition = (op_def){memcpy(op->name, name, name_size), .owner = op};
    op->derivative = (rule){&op->definition, .backward = custom_backward};
    return scope_adopt(op);
}

op_def *custom_op_definition(wk_custom_op *op)
{
    return &op->definition;
}

static int index_in(wk_tensors list, const wk_tensor *x)
{
    for (int i = 0; i < list.count; i++) {
        if (list.items[i] == x)
            return i;
    }
    return -1;
}

static void record_custom_call(wk_op_context *context, op_call call, wk_tensors results)
{
    size_t saved_count = context->to_save.count;
    wk_tensor **inputs =
        scope_allocate((size_t)call.input_count + saved_count, sizeof(wk_tensor *));
    context->saved_outputs = memory_zeroed(saved_count, sizeof(int));
    if (!inputs || !context->saved_outputs)
        return;
    memcpy(inputs, call.inputs, (size_t)call.input_count * sizeof(wk_tensor *));
    call.inputs = inputs;
    for (size_t i = 0; i < saved_count; i++) {
        wk_tensor *x = context->to_save.items[i];
        bool is_input = index_in((wk_tensors){inputs, context->input_count}, x) >= 0;
        context->saved_outputs[i] = is_input ? -1 : index_in(results, x);
        inputs[call.input_count++] = context->saved_outputs[i] < 0 ? x : NULL;
    }
    tape_node *node = new_tape_node(&context->op->derivative, &call);
    if (!node)
        return;
    node->attrs = node->context = retain(context);
    for (size_t i = 0; i < saved_count; i++) {
        int output = context->saved_outputs[i];
        saved_value *slot = output < 0 ? &node->inputs[(size_t)context->input_count + i].saved
                                       : &node->outputs[output].saved;
        if (!is_saved(slot))
            save_value(slot, output < 0 ? context->to_save.items[i] : call.outputs[output], NULL);
    }
    connect_outputs(node, &call);
    release(node);
}

/* Each output is a tensor of its own, since a write to one must not change anything else. */
static wk_tensor **make_outputs(wk_tensors results, wk_tensors inputs)
{
    if (failed() || !check_tensor_list(results, "the forward function's output", false))
        return NULL;
    wk_tensor **outputs = scope_allocate((size_t)results.count, sizeof(wk_tensor *));
    for (int i = 0; outputs && i < results.count; i++) {
        wk_tensor *x = results.items[i];
        bool shared =
            x->origin || x->requires_grad || index_in(inputs, x) >= 0 || index_in(results, x) < i;
        outputs[i] = shared ? wk_clone(x) : tensor_alias(x);
    }
    return failed() ? NULL : outputs;
}

static wk_tensors run_op(wk_op_context *context, wk_tensors inputs)
{
    const op_def *definition = &context->op->definition;
    bool recorded = is_recorded(inputs.items, context->input_count);
    const observer *tracer = this_thread.tracer;
    bool is_one_node = is_tracing_plain_ops() && definition->symbolics;

    bool grad_enabled = wk_set_grad_enabled(false);
    this_thread.tracer = is_one_node ? NULL : tracer;
    context->inputs = recorded ? inputs.items : NULL;
    wk_tensors results = call_user(context->op->forward, context, inputs);
    context->inputs = NULL;
    op_call call = {.op = definition,
                    .inputs = inputs.items,
                    .input_count = context->input_count,
                    .outputs = make_outputs(results, inputs),
                    .output_count = (int)results.count};
    this_thread.tracer = tracer;
    wk_set_grad_enabled(grad_enabled);
    if (!call.outputs)
        return (wk_tensors){0};

    for (int i = 0; is_one_node && i < call.output_count; i++)
        call.outputs[i]->serial = next_serial();
    if (is_one_node)
        tracer->before_kernel(&call);
    if (is_one_node && !failed())
        tracer->after_op(&call);
    if (recorded)
        record_custom_call(context, call, results);
    return (wk_tensors){call.outputs, call.output_count};
}

wk_tensors wk_custom_op_call(wk_custom_op *op, wk_tensors inputs)
{
    API_CALL;
    if (!READY(op) || !check_tensor_list(inputs, "input", true))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    wk_op_context *context = wk_handle_new_of("wk_op_context", sizeof *context, destroy_context);
    wk_tensors outputs = {0};
    if (context) {
        *context = (wk_op_context){.op = retain(op), .input_count = (int)inputs.count};
        outputs = run_op(context, inputs);
        forget_tensors_to_save(context);
    }
    return wk_scope_return_tensors(scope, outputs);
}

wk_status wk_save_for_backward(wk_op_context *context, wk_tensors tensors)
{
    API_CALL;
    if (!READY(context) || !check_tensor_list(tensors, "tensor", true))
        return wk_error();
    if (context->pass)
        return wk_set_error(WK_ERROR_AUTOGRAD, "only the forward function can save tensors");
    forget_tensors_to_save(context);
    for (int64_t i = 0; i < tensors.count && LIST_PUSH(&context->to_save, tensors.items[i]); i++)
        retain(tensors.items[i]);
    return wk_error();
}

wk_tensors wk_saved_tensors(wk_op_context *context)
{
    API_CALL;
    if (!READY(context))
        return (wk_tensors){0};
    const backward_call *pass = context->pass;
    if (!pass) {
        record_error(WK_ERROR_AUTOGRAD, "only the backward function can read the saved tensors");
        return (wk_tensors){0};
    }
    int count = pass->input_count - context->input_count;
    wk_tensor **saved = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; saved && i < count; i++) {
        int output = context->saved_outputs[i];
        saved[i] =
            output < 0 ? pass->inputs[context->input_count + i].value : pass->outputs[output].value;
    }
    return (wk_tensors){saved, saved ? count : 0};
}

bool wk_needs_input_grad(const wk_op_context *context, int64_t index)
{
    API_CALL;
    if (!PRESENT(context))
        return false;
    if (index < 0 || index >= context->input_count)
        return fail(WK_ERROR_INDEX, "there is no input %" PRId64 " among %d", index,
                    context->input_count);
    if (context->pass)
        return context->pass->inputs[index].needs_grad;
    return context->inputs && context->inputs[index] && context->inputs[index]->requires_grad;
}
