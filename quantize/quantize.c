/* Quantizing from start to end. quantizer.h lists its steps. */
#include <math.h>

#include "libtensor/base/options.h"
#include "libtensor/base/text.h"
#include "nn/module.h"
#include "nn/module_device.h"
#include "nn/names.h"
#include "onnx_export/export.h"
#include "onnx_import/load/loader.h"
#include "quantize/block_search.h"
#include "quantize/quantizer.h"

typedef struct format_row {
    const char *name;
    int lowest_opset;
    void (*write_layer)(quantizer *self, weighted_layer *layer);
    node_visitor *write_other_node;
} format_row;

static const format_row formats[] = {
    [WK_QUANTIZE_INT8] = {"static int8", FIRST_OPSET_WITH_AXES, write_static_layer,
                          write_static_node},
    [WK_QUANTIZE_INT8_DYNAMIC] = {"dynamic int8", 11, write_dynamic_layer, keep},
    [WK_QUANTIZE_INT4] = {"int4", 11, write_int4_layer, keep},
    [WK_QUANTIZE_INT4_STANDARD] = {"standard int4", 21, write_int4_layer, keep},
};

/* Options ------------------------------------------------------------------------------------- */

void wk_quantize_opts_init(wk_quantize_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_quantize_opts, opts, size, .percentile = 100, .block_size = 32,
                 .accuracy_level = 4);
}

static bool check_options(const wk_quantize_opts *options)
{
    int block = options->block_size;
    if ((unsigned)options->format >= (unsigned)COUNT_OF(formats))
        return fail(WK_ERROR_ARGUMENT, "%d is not a format", (int)options->format);
    const format_row *format = &formats[options->format];
    if (options->opset != 0 && options->opset < format->lowest_opset)
        return fail(WK_ERROR_UNSUPPORTED, "opset %d is too low for %s, which needs opset %d",
                    options->opset, format->name, format->lowest_opset);
    if (!(options->percentile > 50 && options->percentile <= 100))
        return fail(WK_ERROR_ARGUMENT, "the percentile is %g, and must be above 50 and at most 100",
                    options->percentile);
    if (block < SMALLEST_BLOCK || block > LARGEST_BLOCK || (block & (block - 1)) != 0)
        return fail(WK_ERROR_ARGUMENT, "the block size is %d, and must be 16, 32, 64, 128 or 256",
                    block);
    if (options->accuracy_level < 0 || options->accuracy_level > 4 || options->batch_size < 0)
        return fail(WK_ERROR_ARGUMENT,
                    "accuracy_level is outside 0 to 4, or batch_size is negative");
    if (options->trainable && options->format != WK_QUANTIZE_INT8)
        return fail(WK_ERROR_ARGUMENT, "only static int8 can be trainable, not %s", format->name);
    return !this_thread.tracer ||
           fail(WK_ERROR_TRACE, "a model cannot be quantized inside a trace");
}

static const import_program *program_of(const wk_module *module)
{
    return module->source ? state_if_imported(module)->program : NULL;
}

wk_import_opts import_options_for(const quantizer *self)
{
    wk_import_opts options = *WK_OPTS(wk_import_opts, .max_nodes = MOST_NODES,
                                      .max_depth = DEEPEST_LIMIT, .allow_unsupported = true);
    const import_program *original = program_of(self->module);
    options.max_bytes = max_int64(options.max_bytes, original ? original->max_bytes : 0);
    options.max_loop_trips = original ? original->max_loop_trips : options.max_loop_trips;
    return options;
}

static int opset_for(const quantizer *self)
{
    const import_program *original = program_of(self->module);
    int own = original ? (int)min_int64(original->info.opset, WK_HIGHEST_OPSET) : DEFAULT_OPSET;
    return self->options.opset ? self->options.opset
                               : (int)max_int64(own, formats[self->options.format].lowest_opset);
}

void tell_progress(const quantizer *self, const char *stage, int64_t done, int64_t total)
{
    USER_CALLBACK;
    if (self->options.progress && !failed())
        self->options.progress(self->options.user, stage, done, total);
}

/* The floating graph -------------------------------------------------------------------------- */

/* The names that an export would give, with a dynamic first axis for each input: calibration
 * samples say nothing about the batches that a model will get. */
static const char *signature_with_batches(wk_tensors inputs)
{
    text_builder text = {0};
    for (int i = 0; i < inputs.count; i++) {
        const char *number = inputs.count > 1 ? text_or_empty(scope_format("_%d", i)) : "";
        text_append(&text, "%sinput%s", i > 0 ? ", " : "", number);
        if (inputs.items[i]->rank == 0)
            continue;
        text_append(&text, "[batch%s", number);
        for (int d = 1; d < inputs.items[i]->rank; d++)
            text_append(&text, ", _");
        text_append(&text, "]");
    }
    return text_finish(&text);
}

/* NULL, with no error unless memory ran out, if the module cannot be exported so. */
static onnx_graph *try_graph(const quantizer *self, wk_export_opts options)
{
    errors_mute();
    onnx_graph *graph = export_graph(self->module, self->first_call, &options);
    errors_unmute(wk_error() != WK_ERROR_MEMORY);
    return graph;
}

static void note_foldable_norm(quantizer *self, onnx_node *node)
{
    self->export.fold_batch_norm |= node_is(node, "BatchNormalization") &&
                                    node_is(node->inputs[0]->producer, "Conv ConvTranspose Gemm");
}

/* Folding traces an imported module, so it is done only where there is something to fold. */
static void fold_imported_norms(quantizer *self)
{
    visit_nodes(self, self->graph, note_foldable_norm, false);
    onnx_graph *folded = self->export.fold_batch_norm ? try_graph(self, self->export) : NULL;
    self->graph = folded ? folded : self->graph;
}

static bool take_graph(quantizer *self)
{
    wk_module *module = self->module;
    bool is_static = self->options.format == WK_QUANTIZE_INT8;
    if (!module->source && self->first_call.count == 0)
        return fail(WK_ERROR_ARGUMENT,
                    "the %s was not imported, so it needs example inputs as data",
                    module->type_name);
    if (self->first_call.count > 0)
        self->first_call = tensors_on(device_of_module(module), self->first_call);
    self->export = *WK_OPTS(wk_export_opts, .opset = opset_for(self),
                            .fold_batch_norm = is_static && !module->source);
    if (!module->source && !wk_module_inputs(module)) {
        wk_export_opts for_any_batch = self->export;
        for_any_batch.inputs = signature_with_batches(self->first_call);
        self->graph = try_graph(self, for_any_batch);
    }
    if (!self->graph)
        self->graph = export_graph(module, self->first_call, &self->export);
    if (self->graph && is_static && module->source)
        fold_imported_norms(self);
    return !failed() && survey_values(self);
}

/* The result ---------------------------------------------------------------------------------- */

static void write_node(quantizer *self, onnx_node *node)
{
    const format_row *format = &formats[self->options.format];
    weighted_layer *layer = layer_at(node);
    if (!layer) {
        format->write_other_node(self, node);
    } else if (layer->last == node) {
        self->stem = layer->node->name ? layer->node->name : layer->node->type;
        format->write_layer(self, layer);
        tell_progress(self, "quantizing", ++self->layers_done, self->layers_to_do);
    }
}

static void keep_frozen(wk_module *result, wk_module *original)
{
    wk_named_tensors before = wk_named_parameters(original), after = wk_named_parameters(result);
    map frozen = {0};
    for (int64_t i = 0; i < before.count && !failed(); i++) {
        if (!wk_requires_grad(before.items[i].tensor) && !names_find(&frozen, before.items[i].name))
            names_add(&frozen, &before.items[i]);
    }
    for (int64_t i = 0; i < after.count; i++) {
        if (names_find(&frozen, after.items[i].name))
            wk_requires_grad_(after.items[i].tensor, false);
    }
    map_free(&frozen);
}

static wk_module *import_result(quantizer *self)
{
    wk_import_opts options = import_options_for(self);
    WkOnnx__Model *model = encode_export(self->memory, self->graph, self->module, &self->export);
    map masters = {0};
    for (size_t i = 0; i < self->masters.count && !failed(); i++) {
        master *entry = &self->masters.items[i];
        entry->exact.name = entry->levels->name; /* which is final only now */
        if (!names_find(&masters, entry->exact.name))
            names_add(&masters, &entry->exact);
    }
    options.master_weights = self->options.trainable;
    wk_module *result =
        import_encoded((encoded_model){self->memory, model, .exact_masters = &masters}, &options);
    map_free(&masters);
    if (!result)
        return NULL;
    keep_frozen(result, self->module);
    state_if_imported(result)->program->opsets =
        (opset_needs){self->export.opset, formats[self->options.format].lowest_opset};
    return result;
}

static const char *copy_text(arena *memory, const char *text)
{
    return text ? arena_format(memory, "%s", text) : NULL;
}

static void attach_report(const quantizer *self, wk_module *result, wk_quantize_report report)
{
    import_program *program = state_if_imported(result)->program;
    arena *memory = program->memory;
    wk_quantized_layer *layers = arena_allocate(memory, self->layers.count, sizeof *layers);
    for (size_t i = 0; layers && i < self->layers.count; i++) {
        layers[i] = *self->layers.items[i]->report;
        layers[i].name = copy_text(memory, layers[i].name);
        layers[i].type = copy_text(memory, layers[i].type);
        layers[i].left_because = copy_text(memory, layers[i].left_because);
    }
    report.layers = layers;
    report.layer_count = (int64_t)self->layers.count;
    program->report = arena_copy(memory, &report, 1, sizeof report);
}

static wk_module *quantize_module(quantizer *self, wk_tensors data)
{
    if (failed() || !take_first_batch(self, data) || !take_graph(self))
        return NULL;
    wk_quantize_report report = {.bytes_before = self->stored_bytes, .output_error = NAN};
    wk_set_grad_enabled(false);
    if (find_layers(self) && self->first_call.count > 0)
        self->reference = borrowing_module(self, self->graph);
    bool is_calibrated = !failed() && self->options.format == WK_QUANTIZE_INT8 && calibrate(self);
    tell_progress(self, "quantizing", 0, self->layers_to_do);
    if (is_calibrated)
        measure_layers(self);
    wk_module *result = !failed() && rewrite_nodes(self, write_node) ? import_result(self) : NULL;
    if (failed())
        return NULL;
    report.bytes_after = self->stored_bytes;
    if (self->reference)
        report.output_error = measure_outputs(self, result);
    attach_report(self, result, report);
    wk_module_to_device(result, device_of_module(self->module));
    return failed() ? NULL : result;
}

wk_module *wk_quantize(wk_module *module, wk_tensors data, const wk_quantize_opts *opts)
{
    API_CALL;
    quantizer self = {READ_OPTS(wk_quantize_opts, opts), .module = module};
    if (!READY(module) || !check_options(&self.options))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_set_autocast(WK_FLOAT32);
    self.memory = arena_new();
    wk_module *result = quantize_module(&self, data);
    map_free(&self.parameters);
    map_free(&self.watched);
    memory_free((void *)self.layers.items);
    memory_free(self.masters.items);
    memory_free((void *)self.new_constants.items);
    return wk_scope_return(scope, result);
}

const wk_quantize_report *wk_quantize_report_of(wk_module *module)
{
    API_CALL;
    const import_program *program = READY(module) ? program_of(module) : NULL;
    if (!failed() && !(program && program->report))
        record_error(WK_ERROR_ARGUMENT, "the %s was not returned by wk_quantize",
                     module->type_name);
    return failed() ? NULL : program->report;
}
