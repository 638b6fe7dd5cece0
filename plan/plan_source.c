#include "plan/plan_source.h"

#include <wick/autograd.h>
#include <wick/runtime.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/os/parallel.h"
#include "nn/names.h"
#include "nn/state_match.h"
#include "plan/streaming.h"
#include "trace/passes/rewrite.h"
#include "trace/ranges.h"

static wk_named_tensors copy_read_weights(arena *memory, const wk_trace *traced)
{
    size_t count = traced->read_weights.count;
    wk_named_tensor *copies = arena_allocate(memory, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++) {
        const trace_value *weight = traced->read_weights.items[i];
        copies[i] = (wk_named_tensor){arena_format(memory, "%s", weight->name),
                                      arena_retain(memory, tensor_snapshot(weight->constant))};
    }
    return (wk_named_tensors){copies, (int64_t)count};
}

static void keep_graph(plan_source *source, const wk_trace *traced)
{
    wk_trace *trace = arena_retain(source->memory, trace_copy_structure(traced));
    for (size_t i = 0; trace && i < trace->values.count && !failed(); i++) {
        const trace_value *value = traced->values.items[i];
        if (value->constant && !value->name)
            trace->values.items[i]->constant =
                arena_retain(trace->memory, tensor_snapshot(value->constant));
    }
    source->trace = trace;
    source->read_weights = copy_read_weights(source->memory, traced);
}

static void destroy_source(void *self)
{
    release(((plan_source *)self)->memory);
}

static plan_source *new_source(const wk_plan_opts *options)
{
    if (options->num_threads < 0 || options->num_threads > MAX_THREADS)
        return fail_null(WK_ERROR_ARGUMENT, "%d threads are outside the limits of 0 and %d",
                         options->num_threads, MAX_THREADS);
    if (!check_data_bound(options->max_data_size))
        return NULL;
    plan_source *source = wk_handle_new(sizeof *source, destroy_source);
    if (!source)
        return NULL;
    source->memory = retain(arena_new());
    source->threads = options->num_threads ? options->num_threads : wk_num_threads();
    source->data_bound = options->max_data_size;
    source->streams = options->stream_axis != NULL;
    return source->memory ? source : NULL;
}

plan_source *source_of(trace_subject subject, const wk_module *module, wk_tensors examples,
                       wk_plan_opts options)
{
    plan_source *source =
        !failed() && check_tensor_list(examples, "input", false) ? new_source(&options) : NULL;
    if (!source ||
        !read_input_signature(source->memory, &source->signature, examples, options.inputs,
                              module ? wk_module_inputs(module) : NULL, options.bounds))
        return NULL;
    if (module && !options.outputs)
        options.outputs = wk_module_outputs(module);
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    subject.is_for_plan = true;
    subject.axes = source->signature.axes.count > 0 ? &source->signature.axes : NULL;
    const wk_trace *traced = source->streams ? trace_whole_signal(&subject, examples, &options)
                                             : trace_at_every_size(&subject, examples);
    if (traced &&
        read_state_signature(source->memory, &source->signature, traced, examples, &options))
        keep_graph(source, traced);
    wk_scope_close(scope);
    return failed() ? NULL : source;
}

static wk_tensor *find_tensor(const map *weights, const char *name)
{
    const wk_named_tensor *found = names_find(weights, name);
    return found ? found->tensor : NULL;
}

static wk_tensor *find_weight(const map *weights, const trace_value *value)
{
    const wk_tensor *x = find_tensor(weights, value->name);
    if (!x)
        return fail_null(WK_ERROR_ARGUMENT, "the weights lack \"%s\"", value->name);
    if (x->dtype != value->dtype || !dims_equal(shape_of(x), value->shape))
        return fail_null(x->dtype == value->dtype ? WK_ERROR_SHAPE : WK_ERROR_DTYPE,
                         "\"%s\" is %s%s, the plan expects %s%s", value->name,
                         wk_dtype_name(x->dtype), SHAPE_TEXT(x), wk_dtype_name(value->dtype),
                         DIMS_TEXT(value->shape));
    return tensor_alias(x);
}

/* A plan of a function knows no tensor by name, so it would ignore them all. */
bool check_weights_are_used(const plan_source *source, wk_named_tensors weights)
{
    const wk_trace *trace = source->trace;
    for (size_t i = 0; i < trace->values.count; i++) {
        if (trace->values.items[i]->name)
            return true;
    }
    return weights.count == 0 ||
           fail(WK_ERROR_ARGUMENT,
                "the plan has no named weights; only a module's plan can be refreshed");
}

/* What the model did with such values is frozen into the graph. */
static bool check_read_weights(const plan_source *source, const map *weights)
{
    for (int64_t i = 0; i < source->read_weights.count; i++) {
        wk_named_tensor old = source->read_weights.items[i];
        const wk_tensor *now = find_tensor(weights, old.name);
        if (now && !tensors_identical(now, old.tensor))
            return fail(WK_ERROR_TRACE,
                        "\"%s\" has changed, and the model read numbers or sizes from it on the "
                        "host; make a new plan",
                        old.name);
    }
    return true;
}

static wk_trace *graph_with(const plan_source *source, wk_named_tensors weights)
{
    map index = {0};
    wk_trace *trace = state_index(weights, &index) && check_read_weights(source, &index)
                          ? trace_copy_structure(source->trace)
                          : NULL;
    for (size_t i = 0; trace && i < trace->values.count && !failed(); i++) {
        const trace_value *value = source->trace->values.items[i];
        trace->values.items[i]->constant =
            value->name ? find_weight(&index, value) : value->constant;
    }
    map_free(&index);
    return failed() ? NULL : trace;
}

plan_program *compile_source(const plan_source *source, wk_named_tensors weights)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    const plan_signature *signature = &source->signature;
    program_request request = {source->threads,
                               &signature->axes,
                               source->data_bound,
                               signature->names,
                               .states = signature->states,
                               .state_count = signature->state_count};
    wk_trace *trace = graph_with(source, weights);
    bool is_fused = trace && trace_fetch_constants(trace) &&
                    (!source->streams || request_stream(trace, &request)) &&
                    trace_fuse_for_inference(trace) && trace_fuse_elementwise(trace) &&
                    (!source->streams || trace_lighten_stream(trace));
    return wk_scope_return(scope, is_fused ? program_of_trace(trace, &request) : NULL);
}
