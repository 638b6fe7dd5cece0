/* An export from start to end: trace, fold, lower, name, write. */
#include "onnx_export/export.h"

#include <string.h>
#include <wick/autocast.h>
#include <wick/autograd.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "nn/module.h"
#include "onnx_export/lowering.h"
#include "onnx_export/roles.h"
#include "onnx_export/source.h"
#include "onnx_format/find_axes.h"
#include "onnx_format/writer.h"
#include "trace/passes/rewrite.h"
#include "trace/ranges.h"

enum {
    LARGEST_FOLDED = 1 << 16, /* a larger constant is left to the ops that make it... */
    FIRST_FULL_OPSET = 11,    /* ...where the opset is sure to have them */
};

typedef struct export_job {
    wk_export_opts options;
    trace_subject subject;
    wk_tensors examples;
    wk_module *module; /* NULL for a function */
    const char *path;  /* NULL to export into memory */
    void *bytes;
    size_t size;
} export_job;

void wk_export_opts_init(wk_export_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_export_opts, opts, size, .mode = WK_TRACE_EVAL);
}

static lowering *lower_for(const wk_trace *trace, export_target *target)
{
    *target->refusal = '\0';
    return lower_trace(trace, target);
}

/* 0 if there is none above the one that was asked for. */
static int lowest_working_opset(const wk_trace *trace, export_target target)
{
    while (++target.opset <= WK_HIGHEST_OPSET) {
        wk_clear_error();
        wk_scope *scope = wk_scope_open();
        bool works = lower_for(trace, &target);
        wk_scope_close(scope);
        if (works)
            return target.opset;
    }
    return 0;
}

static lowering *lower_or_explain(const wk_trace *trace, export_target *target)
{
    errors_mute();
    lowering *graph = lower_for(trace, target);
    bool refused = *target->refusal;
    int lowest = refused ? lowest_working_opset(trace, *target) : 0;
    errors_unmute(refused);
    if (lowest)
        record_error(WK_ERROR_TRACE, "%s; the lowest opset that works is %d", target->refusal,
                     lowest);
    else if (refused)
        record_error(WK_ERROR_TRACE, "%s; no later opset works either", target->refusal);
    return graph;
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

WkOnnx__Model *encode_export(arena *memory, const onnx_graph *graph, wk_module *module,
                             const wk_export_opts *options)
{
    WkOnnx__Model *model = encode_model(memory, graph, options->opset);
    if (!model)
        return NULL;
    if (module && module->source)
        keep_description(model, module->source->origin(module));
    if (module)
        add_metadata(memory, model, wk_module_metadata(module));
    add_metadata(memory, model, options->metadata);
    record_roles(memory, model, module);
    return failed() ? NULL : model;
}

/* NULL, with no error, if the module has to be traced instead. */
static onnx_graph *copy_source(export_job *job)
{
    const onnx_source *source = job->module->source;
    arena *memory = arena_new();
    onnx_graph *graph =
        memory ? source->copy(job->module, &job->options, job->examples, memory) : NULL;
    if (!graph && !failed() && job->examples.count == 0)
        job->examples = source->make_examples(job->module);
    return graph;
}

static onnx_graph *name_graph(const export_job *job, const tensor_spec *inputs, lowering *graph)
{
    arena *memory = graph->memory;
    const tensor_spec *outputs =
        parse_signature(memory, job->options.outputs, "output", graph->output_count);
    for (int i = 0; outputs && i < graph->output_count; i++)
        check_spec_fits(&outputs[i], onnx_shape(graph->outputs[i]));
    onnx_graph *named = failed() ? NULL : arena_allocate(memory, 1, sizeof *named);
    return named && finish_graph(graph, inputs, outputs, named) ? named : NULL;
}

/* The graph at every size of the axes, with its constants folded. */
static wk_trace *trace_for_export(const export_job *job, const axis_set *axes)
{
    static rewrite_rule *const batch_norm_rules[] = {fold_batch_norm, NULL};
    trace_subject subject = job->subject;
    subject.axes = axes;
    subject.stand_ins_for = &job->options;
    wk_trace *trace = trace_at_every_size(&subject, job->examples);
    wk_set_grad_enabled(false);
    wk_set_autocast(WK_FLOAT32);
    if (!trace || !trace_fetch_constants(trace) ||
        (job->options.fold_batch_norm && !trace_rewrite(trace, batch_norm_rules)))
        return NULL;
    int64_t largest = job->options.opset < FIRST_FULL_OPSET ? INT64_MAX : LARGEST_FOLDED;
    return trace_fold_constants(trace, largest, NULL) ? trace : NULL;
}

static onnx_graph *trace_graph(export_job *job)
{
    arena *memory = check_tensor_list(job->examples, "input", false) ? arena_new() : NULL;
    const tensor_spec *inputs =
        memory ? parse_signature(memory, job->options.inputs, "input", (int)job->examples.count)
               : NULL;
    axis_set axes;
    wk_trace *trace = inputs && find_axes(memory, &axes, inputs, job->examples)
                          ? trace_for_export(job, &axes)
                          : NULL;
    if (!trace)
        return NULL;
    export_target target = {job->options.opset, job->options.allowed_operators, &axes, ""};
    formula_table *outer = use_formulas(&trace->formulas);
    lowering *graph = lower_or_explain(trace, &target);
    onnx_graph *named = graph ? name_graph(job, inputs, graph) : NULL;
    use_formulas(outer);
    return named;
}

/* A quantized model, also one within another, has a say in the opset. */
static bool settle_opset(export_job *job)
{
    int *opset = &job->options.opset, preferred = DEFAULT_OPSET, lowest = 0;
    wk_modules modules = job->module ? wk_all_modules(job->module) : (wk_modules){0};
    for (int64_t i = 0; i < modules.count; i++) {
        const onnx_source *source = modules.items[i]->source;
        opset_needs needs = source ? source->opsets(modules.items[i]) : (opset_needs){0};
        preferred = (int)max_int64(preferred, needs.preferred);
        lowest = (int)max_int64(lowest, needs.lowest);
    }
    *opset = *opset ? *opset : preferred;
    if (*opset < WK_LOWEST_OPSET || *opset > WK_HIGHEST_OPSET)
        record_error(WK_ERROR_UNSUPPORTED, "opset %d is outside the supported range from %d to %d",
                     *opset, WK_LOWEST_OPSET, WK_HIGHEST_OPSET);
    else if (*opset < lowest)
        record_error(WK_ERROR_UNSUPPORTED,
                     "opset %d is too low for the model's quantized layers, which need opset %d",
                     *opset, lowest);
    return !failed();
}

static onnx_graph *graph_of(export_job *job)
{
    if (failed() || !settle_opset(job))
        return NULL;
    onnx_graph *graph = job->module && job->module->source ? copy_source(job) : NULL;
    return graph || failed() ? graph : trace_graph(job);
}

static void take_module(export_job *job, wk_module *module)
{
    wk_export_opts *options = &job->options;
    job->subject = subject_of_module(module, options->mode, options->allow_host_reads);
    job->module = module;
    options->inputs = options->inputs ? options->inputs : wk_module_inputs(module);
    options->outputs = options->outputs ? options->outputs : wk_module_outputs(module);
}

onnx_graph *export_graph(wk_module *module, wk_tensors examples, const wk_export_opts *options)
{
    export_job job = {*options, .examples = examples};
    bool records = wk_is_grad_enabled();
    take_module(&job, module);
    onnx_graph *graph = graph_of(&job);
    wk_set_grad_enabled(records);
    return graph;
}

/* `module` is NULL if the job has a function for its subject. */
static void run_export(export_job *job, wk_module *module)
{
    if (!job->path && job->options.external_data)
        record_error(WK_ERROR_ARGUMENT, "external data needs a file to lie beside");
    wk_scope *scope = wk_scope_open();
    if (module)
        take_module(job, module);
    const onnx_graph *graph = graph_of(job);
    arena *memory = graph ? arena_new() : NULL;
    WkOnnx__Model *model = memory ? encode_export(memory, graph, module, &job->options) : NULL;
    if (model && job->path)
        write_model_file(memory, model, job->path, job->options.external_data);
    else if (model)
        job->bytes = retain(write_model_bytes(model, &job->size));
    wk_scope_close(scope);
}

wk_status wk_export_onnx(wk_module *module, wk_tensors inputs, const char *path,
                         const wk_export_opts *opts)
{
    API_CALL;
    export_job job = {READ_OPTS(wk_export_opts, opts), .examples = inputs, .path = path};
    if (READY(module, path))
        run_export(&job, module);
    return wk_error();
}

void *wk_export_onnx_to_memory(wk_module *module, wk_tensors inputs, size_t *size,
                               const wk_export_opts *opts)
{
    API_CALL;
    export_job job = {READ_OPTS(wk_export_opts, opts), .examples = inputs};
    if (READY(module, size))
        run_export(&job, module);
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
        run_export(&job, NULL);
    return wk_error();
}
