#include "trace/training_trace.h"

#include <string.h>
#include <wick/autograd.h>
#include <wick/view.h>

#include "autograd/backward.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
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
    release(step->graph);
}

/* ---- What the recorder reports ---- */

static void refuse_side_effect(const char *description)
{
    record_error(WK_ERROR_TRACE, "the loss function %s, which a plan cannot repeat at each step",
                 description);
}

static void note_module(const void *module)
{
    map *modules = &current_recorder()->subject->training->modules;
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
    self->subject->training->kept_count += change;
    return true;
}

void observe_training(observer *callbacks)
{
    callbacks->before_module_use = note_module;
    callbacks->before_keep = count_keep;
    callbacks->before_side_effect = refuse_side_effect;
    callbacks->runs_fused_ops = true;
}

void note_outside_tensor(recorder *self, const wk_tensor *x, trace_value *value)
{
    if (LIST_PUSH(&self->subject->training->outside,
                  (outside_tensor){(wk_tensor *)x, .value = value}))
        retain(x);
}

void note_outside_write(recorder *self, wk_tensor *base)
{
    if (LIST_PUSH(&self->subject->training->written, base))
        retain(base);
}

/* ---- Recording ---- */

typedef struct loss_call {
    const trace_subject *subject;
    wk_tensor *seed;
} loss_call;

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
    const loss_call *call = user;
    training_trace *step = current_recorder()->subject->training;
    wk_tensors results = call->subject->function(batch, call->subject->user);
    if (!check_loss(results))
        return (wk_tensors){0};
    results = wk_tensor_list(results.items, results.count);
    wk_set_grad_enabled(false);
    wk_tensor *seed =
        call->seed ? wk_reshape(call->seed, shape_of(wk_tensor_at(results, 0))) : NULL;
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
        if (!copies[i] || !tensor_allocate(copies[i], hollow))
            break;
        if (!hollow)
            copy_elements(copies[i], x);
        wk_requires_grad_(copies[i], wk_requires_grad(x));
    }
    return failed() ? (wk_tensors){0} : (wk_tensors){copies, batch.count};
}

static training_trace *record_step(const loss_call *call, wk_tensors batch, bool hollow)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(true);
    training_trace *step = wk_handle_new(sizeof *step, destroy_training_trace);
    trace_subject whole = *call->subject;
    whole.function = loss_and_gradients;
    whole.user = (void *)call;
    whole.training = step;
    if (step) {
        step->batch_count = (int)batch.count;
        step->graph = retain(record_call(&whole, copy_batch(batch, hollow)));
    }
    return wk_scope_return(scope, failed() ? NULL : step);
}

/* On a hollow batch no kernel runs and no activation takes memory. But a model may need values. */
static training_trace *record_cheaply(const loss_call *call, wk_tensors batch)
{
    errors_mute();
    training_trace *step = record_step(call, batch, true);
    bool retries = !step && wk_error() != WK_ERROR_MEMORY;
    errors_unmute(retries);
    return retries ? record_step(call, batch, false) : step;
}

/* ---- From constants to inputs ---- */

/* A leaf that the function made, or one of the batch, is gone by now. */
static void drop_temporary_leaves(training_trace *step)
{
    trace_value **outputs = step->graph->outputs.items + step->result_count;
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
    step->graph->outputs.count -= step->gradients.count - kept;
    step->gradients.count = kept;
}

/* Each takes the place in the list of values that follows the last input. */
static bool make_inputs(training_trace *step)
{
    wk_trace *graph = step->graph;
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
    return trace_prune(graph);
}

training_trace *trace_training(const trace_subject *subject, wk_tensors batch, wk_tensor *seed)
{
    if (failed() || !check_tensor_list(batch, "example", false))
        return NULL;
    loss_call call = {subject, seed};
    training_trace *step = record_cheaply(&call, batch);
    if (step && step->kept_count > 0) { /* perhaps a table, which later calls only read */
        wk_drop(step);
        step = record_cheaply(&call, batch);
    }
    if (step && step->kept_count > 0)
        return fail_null(
            WK_ERROR_TRACE,
            "the loss function or a hook stores a new tensor at each call, which a "
            "plan cannot repeat; write it into a lasting one with wk_copy_, or return it");
    if (!step)
        return NULL;
    drop_temporary_leaves(step);
    return trace_prune(step->graph) && make_inputs(step) ? step : NULL;
}
