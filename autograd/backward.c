#include "autograd/backward.h"

#include <wick/arithmetic.h>
#include <wick/autocast.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/device.h>
#include <wick/reduce.h>

#include "autograd/anomaly.h"
#include "autograd/hook.h"
#include "autograd/in_place.h"
#include "autograd/saved.h"
#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/reduce.h"

void wk_backward_opts_init(wk_backward_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_backward_opts, opts, size, .retain_graph = false);
}

static bool is_observed(void)
{
    return wk_is_grad_enabled() || is_tracing_plain_ops();
}

/* Whether the pass alone can see a gradient that it retains, and so may reuse its memory. */
static bool is_private(const wk_tensor *grad)
{
    return !is_observed() && is_unshared(grad);
}

/* Adds `grad` to the retained sum in `slot`. */
static void add_to_sum(wk_tensor **slot, wk_tensor *grad)
{
    if (!*slot) {
        /* Without its origin, a view does not keep its parent alive, and can become private. */
        *slot = retain(grad->origin && !is_observed() ? tensor_alias(grad) : grad);
    } else if (is_private(*slot) && !this_thread.tracer) {
        gradient_add(*slot, grad);
    } else {
        replace_retained(slot, wk_add(*slot, grad));
    }
}

/* A stored gradient shares its memory with nothing, since users and optimizers write to it. */
static void collect(grad_record *record, wk_tensor *grad, bool last_use)
{
    wk_tensor *total = NULL;
    if (!record->grad)
        total = last_use && is_private(grad) ? grad : wk_clone(grad);
    else if (is_observed() || record->grad->requires_grad || !is_dense(record->grad))
        total = wk_add(record->grad, grad);
    else
        gradient_add(record->grad, grad);
    if (total)
        store_grad(record, total);
}

/* Undoes the broadcasting, promotion and moving that an input went through. */
static wk_tensor *fit_to_input(wk_tensor *grad, const tape_value *input)
{
    if (!has_extents(grad, &input->shape))
        grad = sum_to(grad, input->shape);
    if (grad && grad->device != input->device)
        grad = wk_to_device(grad, input->device);
    return grad && grad->dtype != input->dtype ? wk_to(grad, input->dtype) : grad;
}

static bool describe_backward_call(const schedule *plan, const backward_task *task,
                                   backward_call *call)
{
    tape_node *node = task->node;
    if (node->lost_saved_values)
        return fail(WK_ERROR_AUTOGRAD,
                    "an earlier backward pass freed the values that %s saved; set retain_graph in "
                    "that pass",
                    node->rule->op->name);
    *call = (backward_call){.attrs = node->attrs,
                            .input_count = node->input_count,
                            .output_count = node->output_count,
                            .grad = task->grads[0],
                            .observed = is_observed()};
    /* The search for anomalies reads the gradient after the rule has run. */
    if (call->grad && !task->wanted && !detects_anomalies && is_private(call->grad))
        call->spent = call->grad;
    call->inputs = scope_allocate((size_t)node->input_count, sizeof *call->inputs);
    call->outputs = scope_allocate((size_t)node->output_count, sizeof *call->outputs);
    for (int i = 0; i < node->input_count && !failed(); i++) {
        const tape_value *input = &node->inputs[i];
        call->inputs[i] =
            (backward_input){.value = is_saved(&input->saved) ? unpack_saved(node, input) : NULL,
                             .shape = input->shape,
                             .dtype = input->dtype,
                             .needs_grad = task_at(plan, input->source)};
    }
    for (int i = 0; i < node->output_count && !failed(); i++) {
        const tape_value *output = &node->outputs[i];
        call->outputs[i] =
            (backward_output){is_saved(&output->saved) ? unpack_saved(node, output) : NULL,
                              output->shape, output->dtype, task->grads[i]};
    }
    return !failed();
}

static void run_rule(const schedule *plan, const backward_task *task)
{
    tape_node *node = task->node;
    backward_call call;
    if (!describe_backward_call(plan, task, &call))
        return;
    node->rule->backward(&call);
    if (detects_anomalies)
        check_backward_for_nan(node->rule->op, &call);
    for (int i = 0; i < node->input_count && !failed(); i++) {
        const tape_value *input = &node->inputs[i];
        wk_tensor *grad = call.inputs[i].needs_grad ? call.inputs[i].grad : NULL;
        grad = grad ? fit_to_input(grad, input) : NULL;
        if (grad)
            add_to_sum(&task_at(plan, input->source)->grads[input->source.output], grad);
    }
}

/* Shows the whole gradient of one output, which is retained in `grad`, to its hooks, and then if
 * `collects` is set, to its collector. */
static void show_and_collect(tape_value *output, wk_tensor **grad, bool collects, bool last_use)
{
    if (output->hooks.first) {
        /* A hook that writes to its gradient must not change those of other tensors. */
        if (!is_unshared(*grad))
            replace_retained(grad, wk_clone(*grad));
        run_grad_hooks(&output->hooks, grad);
    }
    if (!output->collector || !collects || failed())
        return;
    collect(output->collector, *grad, last_use);
    if (output->accumulation_hooks.first)
        run_grad_hooks(&output->accumulation_hooks, &output->collector->grad);
}

static void deliver(const schedule *plan, backward_task *task, int index)
{
    tape_value *output = &task->node->outputs[index];
    wk_tensor **grad = &task->grads[index];
    bool is_leaf = !task->node->rule;
    if (!plan->found || !is_leaf) {
        show_and_collect(output, grad, plan->wants_all_leaves && !plan->found, is_leaf);
    } else if (output->collector &&
               LIST_PUSH(plan->found, (leaf_gradient){output->collector, *grad})) {
        retain(output->collector);
        retain(*grad);
    }
}

static void run_task(schedule *plan, backward_task *task, bool keep_saved)
{
    tape_node *node = task->node;
    wk_scope *scope = wk_scope_open();
    bool has_grad = false;
    for (int i = 0; i < node->output_count; i++) {
        has_grad |= task->grads[i] != NULL;
        if (task->grads[i])
            deliver(plan, task, i);
    }
    if (node->rule && task->runs && has_grad && !failed())
        run_rule(plan, task);
    wk_scope_close(scope);

    if (task->runs && !keep_saved && !failed())
        free_saved_values(node);
    for (int i = 0; i < node->output_count && !task->wanted; i++) {
        release(task->grads[i]);
        task->grads[i] = NULL;
    }
    for (int i = 0; i < node->input_count; i++) {
        backward_task *source = task_at(plan, node->inputs[i].source);
        if (source)
            task_arrived(plan, source);
    }
}

static bool check_differentiable(wk_tensors list, const char *role)
{
    if (list.count == 0)
        return fail(WK_ERROR_ARGUMENT, "there is no %s", role);
    if (!check_tensor_list(list, role, false))
        return false;
    for (int64_t i = 0; i < list.count; i++) {
        if (!edge_of(list.items[i]).node)
            return fail(WK_ERROR_AUTOGRAD, "%s %" PRId64 " does not require a gradient", role, i);
    }
    return true;
}

static bool check_is_one_number(const wk_tensor *output)
{
    return output->numel == 1 || fail(WK_ERROR_SHAPE,
                                      "the output %s has more or less than one element, so it "
                                      "needs a gradient in grad_outputs",
                                      SHAPE_TEXT(output));
}

static wk_tensor *first_gradient(const wk_tensor *output, wk_tensor *given)
{
    if (given)
        return check_same_shape(given, output, "the given gradient")
                   ? wk_to_device(wk_to(given, output->dtype), output->device)
                   : NULL;
    return check_is_one_number(output)
               ? full_on(output->device, extents_of(output), output->dtype, 1)
               : NULL;
}

static bool seed_outputs(schedule *plan, wk_tensors outputs, wk_tensors given)
{
    if (given.count != 0 && (given.count != outputs.count || !given.items))
        return fail(WK_ERROR_ARGUMENT, "there are %" PRId64 " outputs but %" PRId64 " grad_outputs",
                    outputs.count, given.count);
    if (!check_tensor_list(given, "given gradient", true))
        return false;
    wk_scope *scope = wk_scope_open();
    for (int64_t i = 0; i < outputs.count && !failed(); i++) {
        wk_tensor *grad = first_gradient(outputs.items[i], given.count ? given.items[i] : NULL);
        tape_edge edge = edge_of(outputs.items[i]);
        backward_task *task = task_at(plan, edge);
        if (grad && task) {
            add_to_sum(&task->grads[edge.output], grad);
            task_arrived(plan, task);
        }
    }
    wk_scope_close(scope);
    return !failed();
}

/* Runs a pass in the current scope, whose modes it changes. */
static schedule *run_pass(wk_tensors outputs, const wk_tensors *inputs,
                          const wk_backward_opts *options, leaf_gradients *found)
{
    if (failed() || !check_differentiable(outputs, "output") ||
        (inputs && !check_differentiable(*inputs, "input")))
        return NULL;
    wk_set_grad_enabled(options->create_graph);
    wk_set_autocast(WK_FLOAT32);
    schedule *plan = schedule_new(outputs, inputs);
    if (!plan || !seed_outputs(plan, outputs, options->grad_outputs))
        return NULL;
    plan->found = found;
    for (backward_task *task = next_task(plan); task && !failed(); task = next_task(plan))
        run_task(plan, task, options->retain_graph || options->create_graph);
    return failed() ? NULL : plan;
}

wk_status wk_autograd_backward(wk_tensors outputs, const wk_backward_opts *opts)
{
    API_CALL;
    wk_backward_opts options = READ_OPTS(wk_backward_opts, opts);
    wk_scope *scope = wk_scope_open();
    run_pass(outputs, NULL, &options, NULL);
    wk_scope_close(scope);
    return wk_error();
}

wk_status wk_backward(wk_tensor *loss)
{
    API_CALL;
    return READY(loss) ? wk_autograd_backward((wk_tensors){&loss, 1}, NULL) : wk_error();
}

bool find_leaf_gradients(wk_tensor *loss, wk_tensor *seed, leaf_gradients *found)
{
    wk_scope *scope = wk_scope_open();
    run_pass((wk_tensors){&loss, 1}, NULL, &(wk_backward_opts){.grad_outputs = {&seed, 1}}, found);
    wk_scope_close(scope);
    return !failed();
}

void give_to_leaf(grad_record *leaf, wk_tensor **grad)
{
    show_and_collect(&leaf->edge.node->outputs[0], grad, true, true);
}

/* What a gradient shares its memory with can change with the sizes and with the branches taken,
 * which a trace could not follow if the caller wrote to it. */
static wk_tensor *own_gradient(wk_tensor *grad)
{
    return !grad || (!this_thread.tracer && is_unshared(grad)) ? wk_share(grad) : wk_clone(grad);
}

wk_tensors wk_autograd_grad(wk_tensors outputs, wk_tensors inputs, const wk_backward_opts *opts)
{
    API_CALL;
    wk_backward_opts options = READ_OPTS(wk_backward_opts, opts);
    wk_scope *scope = wk_scope_open();
    schedule *plan = run_pass(outputs, &inputs, &options, NULL);
    wk_tensor **grads =
        plan ? wk_escape(scope_allocate((size_t)inputs.count, sizeof(wk_tensor *))) : NULL;
    for (int64_t i = 0; grads && i < inputs.count; i++) {
        tape_edge edge = edge_of(inputs.items[i]);
        grads[i] = wk_escape(own_gradient(task_at(plan, edge)->grads[edge.output]));
        if (!grads[i] && !options.allow_unused)
            record_error(WK_ERROR_AUTOGRAD,
                         "the outputs do not depend on input %" PRId64
                         "; set allow_unused to get NULL for it",
                         i);
    }
    wk_scope_close(scope);
    return failed() ? (wk_tensors){0} : (wk_tensors){grads, inputs.count};
}
