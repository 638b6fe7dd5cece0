/* An export from start to end: trace, probe, fold, lower, make sizes dynamic, name, write. */
#include <string.h>
#include <wick/autograd.h>
#include <wick/onnx_export.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "nn/module.h"
#include "onnx_export/naming.h"
#include "onnx_export/roles.h"
#include "onnx_export/source.h"
#include "onnx_export/varying_sizes.h"
#include "onnx_format/schema.h"
#include "onnx_format/writer.h"
#include "trace/passes/rewrite.h"

enum {
    DEFAULT_OPSET = 17,
    LARGEST_FOLDED = 1 << 16, /* a larger constant is left to the ops that make it... */
    FIRST_FULL_OPSET = 11,    /* ...where the opset is sure to have them */
};

typedef struct export_job {
    wk_export_opts options;
    trace_subject subject;
    wk_tensors examples;
    wk_module *module; /* NULL for a function */
    wk_metadata module_metadata;
    const char *path; /* NULL to export into memory */
    void *bytes;
    size_t size;
} export_job;

void wk_export_opts_init(wk_export_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_export_opts, opts, size, .opset = DEFAULT_OPSET, .mode = WK_TRACE_EVAL);
}

static bool some_value_may_be_empty(const probe_set *probes)
{
    for (int which = 0; which < probes->count; which++) {
        const wk_trace *trace = probes->items[which].trace;
        for (size_t i = 0; i < trace->values.count; i++) {
            const trace_value *value = trace->values.items[i];
            bool holds_sizes = !value->from_input && !probes->main->values.items[i]->dynamic_dims &&
                               value->dtype == WK_INT64;
            if (value->shape_from_data ||
                (!holds_sizes && dims_product(value->shape, 0, value->shape.count) == 0))
                return true;
        }
    }
    return false;
}

static lowering *lower_for(const probe_set *probes, export_target *target, bool *rounded)
{
    *target->refusal = '\0';
    lowering *graph = lower_probe(probes, 0, target);
    return graph && make_sizes_dynamic(graph, probes, rounded) ? graph : NULL;
}

/* 0 if there is none above the one that was asked for. */
static int lowest_working_opset(const probe_set *probes, export_target target)
{
    while (++target.opset <= WK_HIGHEST_OPSET) {
        wk_clear_error();
        wk_scope *scope = wk_scope_open();
        bool rounded;
        bool works = lower_for(probes, &target, &rounded);
        wk_scope_close(scope);
        if (works)
            return target.opset;
    }
    return 0;
}

static lowering *lower_or_explain(const probe_set *probes, export_target *target, bool *rounded)
{
    errors_mute();
    lowering *graph = lower_for(probes, target, rounded);
    bool refused = *target->refusal;
    int lowest = refused ? lowest_working_opset(probes, *target) : 0;
    errors_unmute(refused);
    if (lowest)
        record_error(WK_ERROR_TRACE, "%s; the lowest opset that works is %d", target->refusal,
                     lowest);
    else if (refused)
        record_error(WK_ERROR_TRACE, "%s; no later opset works either", target->refusal);
    return graph;
}

static bool trace_and_probe(const export_job *job, arena *memory, probe_set *probes, bool dense)
{
    *probes = (probe_set){.subject = &job->subject,
                          .examples = job->examples,
                          .more_examples = job->options.more_examples,
                          .main = trace_subject_on(&job->subject, job->examples)};
    const tensor_spec *specs = probes->main ? parse_signature(memory, job->options.inputs, "input",
                                                              probes->main->input_count)
                                            : NULL;
    return specs && find_axes(&probes->axes, specs, job->examples) && run_probes(probes, dense);
}

static void add_metadata(arena *memory, WkOnnx__Model *model, wk_metadata entries)
{
    for (int64_t i = 0; i < entries.count && !failed(); i++) {
        if (entries.items && entries.items[i].key && entries.items[i].value)
            set_entry(memory, &model->metadata, &model->n_metadata, entries.items[i].key,
                      entries.items[i].value);
        else
            record_error(WK_ERROR_ARGUMENT, "metadata entry %" PRId64 " lacks its key or value", i);
    }
}

/* The model with its description and metadata. */
static WkOnnx__Model *encode_job(const export_job *job, arena *memory, const onnx_graph *graph)
{
    WkOnnx__Model *model = encode_model(memory, graph, job->options.opset);
    if (!model)
        return NULL;
    if (job->module && job->module->source)
        keep_description(model, job->module->source->origin(job->module));
    add_metadata(memory, model, job->module_metadata);
    add_metadata(memory, model, job->options.metadata);
    record_roles(memory, model, job->module);
    return model;
}

static void write_model(export_job *job, arena *memory, WkOnnx__Model *model)
{
    if (failed())
        return;
    if (job->path)
        write_model_file(memory, model, job->path, job->options.external_data);
    else
        job->bytes = wk_keep(write_model_bytes(model, &job->size));
}

/* Returns whether the module has to be traced instead. */
static bool copy_source(export_job *job)
{
    const onnx_source *source = job->module->source;
    arena *memory = arena_new();
    const onnx_graph *graph =
        memory ? source->copy(job->module, &job->options, job->examples, memory) : NULL;
    if (graph)
        write_model(job, memory, encode_job(job, memory, graph));
    else if (!failed() && job->examples.count == 0)
        job->examples = source->make_examples(job->module);
    return !graph;
}

static void write_graph(export_job *job, const probe_set *probes, lowering *graph)
{
    arena *memory = graph->memory;
    const tensor_spec *outputs =
        parse_signature(memory, job->options.outputs, "output", graph->output_count);
    for (int i = 0; outputs && i < graph->output_count; i++)
        check_spec_fits(&outputs[i], onnx_shape(graph->outputs[i]));
    onnx_graph named;
    if (failed() || !name_graph(graph, probes->axes.specs, outputs, &named) ||
        !check_dtypes_allowed(&named, job->options.opset))
        return;
    WkOnnx__Model *model = encode_job(job, memory, &named);
    if (model && probes->axes.count > 0)
        set_entry(memory, &model->metadata, &model->n_metadata, "wick.checked_axes",
                  describe_checked_ranges(probes));
    write_model(job, memory, model);
}

/* Each probe is folded alike, so that the graphs still correspond. They take the main trace's
 * constants, so their own are left hollow. */
static bool fold_batch_norms(const probe_set *probes)
{
    static rewrite_rule *const rules[] = {fold_batch_norm, NULL};
    this_thread.hollow_from = 1;
    for (int which = 0; which < probes->count; which++) {
        wk_trace *trace = probes->items[which].trace;
        if (trace == probes->main)
            continue;
        for (size_t i = 0; i < trace->values.count; i++)
            trace->values.items[i]->varies = probes->main->values.items[i]->varies;
        trace_rewrite(trace, rules);
    }
    this_thread.hollow_from = 0;
    return trace_rewrite(probes->main, rules);
}

/* Returns whether it has to be tried again with dense probes. */
static bool attempt_export(export_job *job, bool dense)
{
    arena *memory = arena_new();
    probe_set probes;
    if (!memory || !trace_and_probe(job, memory, &probes, dense))
        return false;
    wk_set_grad_enabled(false);
    if (job->options.fold_batch_norm && !fold_batch_norms(&probes))
        return false;
    if (!trace_fold_constants(probes.main,
                              job->options.opset < FIRST_FULL_OPSET ? INT64_MAX : LARGEST_FOLDED))
        return false;
    export_target target = {job->options.opset, job->options.allowed_operators,
                            some_value_may_be_empty(&probes), probes.axes.count > 0, ""};
    bool rounded = false;
    lowering *graph = lower_or_explain(&probes, &target, &rounded);
    if (graph && rounded && !dense)
        return true;
    if (graph)
        write_graph(job, &probes, graph);
    return false;
}

static void run_export(export_job *job)
{
    int opset = job->options.opset;
    if (opset < WK_LOWEST_OPSET || opset > WK_HIGHEST_OPSET)
        record_error(WK_ERROR_UNSUPPORTED, "opset %d is outside the supported range from %d to %d",
                     opset, WK_LOWEST_OPSET, WK_HIGHEST_OPSET);
    if (!job->path && job->options.external_data)
        record_error(WK_ERROR_ARGUMENT, "external data needs a file to lie beside");
    if (!failed() && job->module && job->module->source && !copy_source(job))
        return;
    for (bool dense = false, again = true; again && !failed(); dense = true) {
        wk_scope *scope = wk_scope_open();
        again = attempt_export(job, dense);
        wk_scope_close(scope);
    }
}

static void export_module(export_job *job, wk_module *module)
{
    wk_export_opts *options = &job->options;
    wk_scope *scope = wk_scope_open();
    job->subject = subject_of_module(module, options->mode, options->allow_host_reads);
    job->module = module;
    job->module_metadata = wk_module_metadata(module);
    options->inputs = options->inputs ? options->inputs : wk_module_inputs(module);
    options->outputs = options->outputs ? options->outputs : wk_module_outputs(module);
    run_export(job);
    wk_scope_close(scope);
}

wk_status wk_export_onnx(wk_module *module, wk_tensors inputs, const char *path,
                         const wk_export_opts *opts)
{
    API_CALL;
    export_job job = {READ_OPTS(wk_export_opts, opts), .examples = inputs, .path = path};
    if (READY(module, path))
        export_module(&job, module);
    return wk_error();
}

void *wk_export_onnx_to_memory(wk_module *module, wk_tensors inputs, size_t *size,
                               const wk_export_opts *opts)
{
    API_CALL;
    export_job job = {READ_OPTS(wk_export_opts, opts), .examples = inputs};
    if (READY(module, size))
        export_module(&job, module);
    if (size)
        *size = job.size;
    return scope_adopt(job.bytes);
}

wk_status wk_export_onnx_function(wk_function function, void *user, wk_tensors inputs,
                                  const char *path, const wk_export_opts *opts)
{
    API_CALL;
    export_job job = {READ_OPTS(wk_export_opts, opts), .examples = inputs, .path = path};
    job.subject = (trace_subject){function, user, .allow_host_reads = job.options.allow_host_reads};
    if (READY(path) && FUNCTION_PRESENT(function))
        run_export(&job);
    return wk_error();
}
