#include "trace/training_trace.h"

#include <string.h>
#include <wick/autograd.h>
#include <wick/view.h>

#include "autograd/backward.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/transfer.h"
#include "trace/ranges.h"
#include "trace/recording.h"

static void destroy_training_trace(void *self)
{
    training_trace *step = self;
    for (size_t i = 0; i < step->outside.count; i++)
        release(step->outside.items[i].tensor);
    for (size_t i = 0; i < step->written.count; i++)
        release(step->written.items[i]);
    for (size_t i = 0; i < step->gradients.count; i++) {
        release(step->gradients.items[i].leaf);
        release(step->gradients.items[i].grad);
    }
    for (size_t i = 0; i < step->modules.capacity; i++)
        release(step->modules.entries[i].value);
    memory_free(step->outside.items);
    memory_free(step->written.items);
    memory_free(step->gradients.items);
    map_free(&step->modules);
}

/* ---- What the recorder reports ---- */

static void refuse_side_effect(const char *description)
{
    record_error(WK_ERROR_TRACE, "the loss function %s, which a plan cannot repeat at each step",
                 description);
}

static void note_module(const void *module)
{
    map *modules = &current_recorder()->trace->training->modules;
    if (!map_get(modules, (uintptr_t)module) && map_put(modules, (uintptr_t)module, (void *)module))
        retain(module);
}

/* A model must never be left with a tensor that has no values. */
static bool count_keep(const void *handle, int change)
{
    const recorder *self = current_recorder();
    const wk_tensor *x = handle;
    if (header_of(handle)->kind != tensor_kind || x->serial < self->first_serial)
        return true;
    if (change > 0 && is_hollow(x) && !is_speculating())
        return fail_for_lack_of_values();
    self->trace->training->kept_count += change;
    return true;
}

void observe_training(recorder *self)
{
    self->callbacks.before_module_use = note_module;
    self->callbacks.before_keep = count_keep;
    self->callbacks.before_side_effect = refuse_side_effect;
    self->callbacks.runs_fused_ops = true;
    self->trace->training = arena_retain(
        self->trace->memory, wk_handle_new(sizeof(training_trace), destroy_training_trace));
}

void note_outside_tensor(recorder *self, const wk_tensor *x, trace_value *value)
{
    if (LIST_PUSH(&self->trace->training->outside,
                  (outside_tensor){(wk_tensor *)x, .value = value}))
        retain(x);
}

void note_outside_write(recorder *self, wk_tensor *base)
{
    if (LIST_PUSH(&self->trace->training->written, base))
        retain(base);
}

/* ---- Recording ---- */

static bool check_loss(wk_tensors results)
{
    if (failed() || !check_tensor_list(results, "result", false))
        return false;
    if (current_recorder()->replaced.count > 0)
        return fail(WK_ERROR_TRACE, "the loss function stores or clears gradients; leave "
                                    "wk_zero_grad and wk_backward to the plan");
    if (results.count == 0)
        return fail(WK_ERROR_ARGUMENT, "the loss function returned no tensor");
    if (results.items[0]->numel != 1)
        return fail(WK_ERROR_SHAPE, "the loss %s must have one element; reduce it, as with wk_mean",
                    SHAPE_TEXT(results.items[0]));
    return wk_requires_grad(results.items[0]) ||
           fail(WK_ERROR_AUTOGRAD, "the loss, which is the first result, depends on no tensor that "
                                   "requires a gradient");
}

static wk_tensors loss_and_gradients(wk_tensors batch, void *user)
{
    const trace_subject *subject = user;
    training_trace *step = current_recorder()->trace->training;
    wk_tensors results = subject->function(batch, subject->user);
    if (!check_loss(results))
        return (wk_tensors){0};
    results = wk_tensor_list(results.items, results.count);
    wk_set_grad_enabled(false);
    wk_tensor *seed = subject->loss_gradient;
    if (seed)
        seed = wk_reshape(seed, shape_of(wk_tensor_at(results, 0)));
    if (failed() || !find_leaf_gradients(results.items[0], seed, &step->gradients))
        return (wk_tensors){0};

    step->result_count = (int)results.count;
    size_t count = (size_t)results.count + step->gradients.count + step->written.count;
    wk_tensor **outputs = scope_allocate(count, sizeof(wk_tensor *)), **next = outputs;
    for (int64_t i = 0; outputs && i < results.count; i++)
        *next++ = results.items[i];
    for (size_t i = 0; outputs && i < step->gradients.count; i++)
        *next++ = step->gradients.items[i].grad;
    for (size_t i = 0; outputs && i < step->written.count; i++)
        *next++ = step->written.items[i];
    return (wk_tensors){outputs, (int64_t)count};
}

static wk_tensors copy_batch(wk_tensors batch, bool hollow)
{
    wk_tensor **copies = scope_allocate((size_t)batch.count, sizeof(wk_tensor *));
    for (int64_t i = 0; copies && i < batch.count && !failed(); i++) {
        const wk_tensor *x = batch.items[i];
        copies[i] = tensor_describe(x->dtype, x->sizes, x->rank);
        if (!copies[i])
            break;
        copies[i]->device = x->device;
        if (tensor_allocate(copies[i], hollow) && !hollow)
            transfer_elements(copies[i], x);
        wk_requires_grad_(copies[i], wk_requires_grad(x));
    }
    return failed() ? (wk_tensors){0} : (wk_tensors){copies, batch.count};
}

static wk_trace *record_step(const trace_subject *subject, wk_tensors batch, bool hollow)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(true);
    trace_subject whole = *subject;
    whole.function = loss_and_gradients;
    whole.user = (void *)subject;
    return wk_scope_return(scope, record_call(&whole, copy_batch(batch, hollow)));
}

/* On a hollow batch no kernel runs and no activation takes memory. But a model may need values. */
static wk_trace *record_cheaply(const trace_subject *subject, wk_tensors batch)
{
    bool lacked_values = this_thread.lacked_values;
    errors_mute();
    wk_trace *graph = record_step(subject, batch, true);
    bool retries = !graph && wk_error() != WK_ERROR_MEMORY && !subject->skips_large_results;
    errors_unmute(retries);
    if (!retries)
        return graph;
    this_thread.lacked_values = lacked_values;
    return record_step(subject, batch, false);
}

/* A leaf that the function made, or one of the batch, is gone by now. */
static void drop_temporary_leaves(wk_trace *graph)
{
    training_trace *step = graph->training;
    trace_value **outputs = graph->outputs.items + step->result_count;
    size_t kept = 0;
    for (size_t i = 0; i < step->gradients.count; i++) {
        leaf_gradient found = step->gradients.items[i];
        if (reference_count(found.leaf) > 1) {
            step->gradients.items[kept] = found;
            outputs[kept++] = outputs[i];
        } else {
            release(found.leaf);
            release(found.grad);
        }
    }
    memmove(outputs + kept, outputs + step->gradients.count,
            step->written.count * sizeof(trace_value *));
    graph->outputs.count -= step->gradients.count - kept;
    step->gradients.count = kept;
}

wk_trace *trace_step_once(const trace_subject *subject, wk_tensors batch)
{
    wk_trace *graph = failed() ? NULL : record_cheaply(subject, batch);
    if (graph && graph->training->kept_count > 0) { /* perhaps a table that later calls only read */
        wk_drop(graph);
        graph = record_cheaply(subject, batch);
    }
    if (!graph)
        return NULL;
    if (graph->training->kept_count > 0)
        return fail_null(WK_ERROR_TRACE, "the loss function or a hook stores a new tensor at each "
                                         "call, which a plan cannot repeat; write it into a "
                                         "lasting one with wk_copy_, or return it");
    drop_temporary_leaves(graph);
    return trace_prune(graph) ? graph : NULL;
}

/* ---- From constants to inputs ---- */

static void follow_inputs(const trace_node *node)
{
    bool from_input = false;
    for (int i = 0; i < node->input_count; i++)
        from_input |= node_reads_input(node, i) && node->inputs[i]->from_input;
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i])
            node->outputs[i]->from_input |= from_input;
    }
}

/* Each takes the place in the list of values that follows the last input. */
static bool make_inputs(wk_trace *graph)
{
    training_trace *step = graph->training;
    for (size_t i = 0; i < step->outside.count; i++) {
        outside_tensor *x = &step->outside.items[i];
        trace_value *value = x->value;
        x->was_read = as_recorded(value)->was_read;
        x->is_input = value->index >= 0 && !x->was_read;
        if (!x->is_input)
            continue;
        trace_value *other = graph->values.items[graph->input_count];
        other->index = value->index;
        value->index = graph->input_count++;
        graph->values.items[other->index] = other;
        graph->values.items[value->index] = value;
        value->constant = NULL;
        value->from_input = true;
    }
    for (size_t i = 0; i < graph->log.count; i++)
        follow_inputs(graph->log.items[i]);
    return trace_prune(graph);
}

wk_trace *trace_training(trace_subject subject, wk_tensors batch, wk_tensor *loss_gradient)
{
    subject.is_for_plan = subject.is_training_step = true;
    subject.loss_gradient = loss_gradient;
    wk_trace *graph = trace_at_every_size(&subject, batch);
    return graph && make_inputs(graph) ? graph : NULL;
}
