#include "trace/session.h"

#include <wick/autograd.h>
#include <wick/device.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/write.h"
#include "nn/module.h"
#include "trace/training_trace.h"

void wk_trace_opts_init(wk_trace_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_trace_opts, opts, size, .mode = WK_TRACE_EVAL);
}

typedef struct saved_modes {
    int64_t count;
    struct {
        wk_module *module;
        bool training, mode_unset;
    } items[];
} saved_modes;

static void restore_modes(void *self)
{
    saved_modes *saved = self;
    for (int64_t i = 0; i < saved->count; i++) {
        wk_set_training(saved->items[i].module, saved->items[i].training);
        saved->items[i].module->mode_unset = saved->items[i].mode_unset;
        release(saved->items[i].module);
    }
}

static void set_mode_for_scope(wk_module *module, bool training)
{
    wk_modules all = wk_all_modules(module);
    saved_modes *saved =
        wk_handle_new(sizeof *saved + (size_t)all.count * sizeof *saved->items, restore_modes);
    for (int64_t i = 0; saved && i < all.count; i++) {
        saved->items[i].module = retain(all.items[i]);
        saved->items[i].training = wk_is_training(all.items[i]);
        saved->items[i].mode_unset = all.items[i]->mode_unset;
        saved->count++;
    }
    for (int64_t i = 0; saved && i < all.count; i++)
        wk_set_training(all.items[i], training);
}

static wk_tensors call_module(wk_tensors inputs, void *module)
{
    return wk_forward_multi(module, inputs);
}

trace_subject subject_of_module(wk_module *module, wk_trace_mode mode, bool allow_host_reads)
{
    if (mode == WK_TRACE_EVAL || mode == WK_TRACE_TRAINING)
        set_mode_for_scope(module, mode == WK_TRACE_TRAINING);
    else if (mode != WK_TRACE_AS_IS)
        record_error(WK_ERROR_ARGUMENT, "%d is not a mode", (int)mode);
    return (trace_subject){call_module, module, wk_state_dict(module),
                           .allow_host_reads = allow_host_reads};
}

/* Each copy is a value of its own, also where one tensor is given twice. */
static wk_tensors copy_inputs(wk_tensors inputs)
{
    wk_tensor **copies = scope_allocate((size_t)inputs.count, sizeof(wk_tensor *));
    for (int64_t i = 0; copies && i < inputs.count && !failed(); i++) {
        copies[i] = tensor_snapshot(inputs.items[i]);
        if (copies[i]) {
            copies[i]->serial = next_serial();
            wk_requires_grad_(copies[i], wk_requires_grad(inputs.items[i]));
        }
    }
    return failed() ? (wk_tensors){0} : (wk_tensors){copies, inputs.count};
}

static wk_trace *record_on_copies(const trace_subject *subject, wk_tensors inputs)
{
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, record_call(subject, copy_inputs(inputs)));
}

/* A table that the first call computed and cached is no state: the second call only reads it. */
static void mark_stored_values(wk_trace *second, const wk_trace *first)
{
    for (size_t i = (size_t)second->input_count; i < second->values.count; i++) {
        trace_value *value = second->values.items[i];
        const trace_value *earlier =
            value->producer ? NULL : map_get(&first->by_serial, value->serial);
        if (earlier && (is_variable(earlier) || (earlier->producer && second->kept_handles)))
            value->is_state = true;
    }
}

static bool refuse_state(const trace_value *value, const char *reader)
{
    const char *name = value->name ? scope_format("\"%s\"", value->name) : NULL;
    return fail(WK_ERROR_TRACE,
                "%s reads %s %s, which the model changes for its next call; a graph has no memory, "
                "so pass that state in as an input and return it as an output",
                reader, name ? name : "a tensor", DIMS_TEXT(value->shape));
}

/* State that reaches no output, but only inputs that ops carry, changes no result. */
static bool check_stateless(const wk_trace *trace)
{
    bool *matters = scope_allocate(trace->values.count, sizeof *matters);
    if (!matters)
        return false;
    for (size_t i = 0; i < trace->outputs.count; i++) {
        const trace_value *output = trace->outputs.items[i];
        if (output->is_state && output->constant)
            return refuse_state(output, "an output");
        matters[output->index] = true;
    }
    for (size_t i = 0; i < trace->values.count; i++)
        matters[i] |= trace->values.items[i]->gives_size;
    for (size_t i = trace->nodes.count; i-- > 0;) {
        const trace_node *node = trace->nodes.items[i];
        bool node_matters = false;
        for (int j = 0; j < node->output_count; j++)
            node_matters |= node->outputs[j] && matters[node->outputs[j]->index];
        for (int j = 0; node_matters && j < node->input_count; j++) {
            const trace_value *input = node->inputs[j];
            if (!input || (j < 32 && node->op->carried_inputs >> j & 1))
                continue;
            if (node_reads_input(node, j) && input->is_state && input->constant)
                return refuse_state(input, node_description(node));
            matters[input->index] = true;
        }
    }
    return true;
}

wk_trace *trace_subject_on(const trace_subject *subject, wk_tensors inputs)
{
    if (failed() || !check_tensor_list(inputs, "input", false))
        return NULL;
    for (int64_t i = 0; !failed() && i < inputs.count; i++)
        wk_device_wait(inputs.items[i]->device); /* an earlier error is not the model's */
    if (subject->is_training_step)
        return trace_step_once(subject, inputs);
    wk_trace *trace = record_on_copies(subject, inputs);
    if (trace && trace->kept_handles) {
        const wk_trace *first = trace;
        trace = record_on_copies(subject, inputs);
        if (trace) {
            mark_stored_values(trace, first);
            trace->kept_handles = true;
        }
    }
    return trace && check_stateless(trace) ? trace : NULL;
}

wk_trace *wk_trace_module(wk_module *module, wk_tensors inputs, const wk_trace_opts *opts)
{
    API_CALL;
    wk_trace_opts options = READ_OPTS(wk_trace_opts, opts);
    if (!READY(module))
        return NULL;
    wk_scope *scope = wk_scope_open();
    trace_subject subject = subject_of_module(module, options.mode, options.allow_host_reads);
    return wk_scope_return(scope, trace_subject_on(&subject, inputs));
}

wk_trace *wk_trace_function(wk_function function, void *user, wk_tensors inputs,
                            const wk_trace_opts *opts)
{
    API_CALL;
    wk_trace_opts options = READ_OPTS(wk_trace_opts, opts);
    if (!FUNCTION_PRESENT(function))
        return NULL;
    wk_scope *scope = wk_scope_open();
    trace_subject subject = {function, user, .allow_host_reads = options.allow_host_reads};
    return wk_scope_return(scope, trace_subject_on(&subject, inputs));
}
