/* wick quantize */
#include "cli/train/dataset.h"

#include <inttypes.h>
#include <math.h>

static const char *format_name;
static text_list skipped, shapes;
static int64_t opset, sample_limit, block_size = 32, accuracy_level = 4;
static double percentile = 100;
static bool widens, external_data;

static const option options[] = {
    {.help = "Options"},
    {"--to", "int8|int8-dynamic|int4|int4-standard", "the format; int8 needs --data",
     .text = &format_name, .required = true},
    {"--data", "PATH", "typical inputs, as for train; no target is needed", .text = &settings.data},
    {"--samples", "N", "take only so many, evenly spaced (default: all)", .integer = &sample_limit,
     .least = 1},
    {"--batch-size", "B", "samples in a call (default: 32)", .integer = &settings.batch_size,
     .least = 1},
    {"--percentile", "P", "clamp the data beyond it, such as 99.99 (default: 100)",
     .number = &percentile, .least = 50, .most = 100},
    {"--skip", "NAMES", "leave these layers as they are, as in 'conv1,*.attention'",
     .texts = &skipped},
    {"--block-size", "N", "4-bit weights that share a scale (default: 32)", .integer = &block_size,
     .least = 16, .most = 256},
    {"--accuracy-level", "N", "of MatMulNBits: 1 is float32, 4 is int8 (default: 4)",
     .integer = &accuracy_level, .most = 4},
    {"--float32", NULL, "convert the model to float32 first", .flag = &widens},
    {"--opset", "N", "write opset N (default: the model's, or as needed)", .integer = &opset,
     .least = WK_LOWEST_OPSET, .most = WK_HIGHEST_OPSET},
    SHAPE_OPTION(&shapes),
    {"--external-data", NULL, "put the weights in a second file, as above 2 GB",
     .flag = &external_data},
    {"--quiet", NULL, "show no progress bar", .flag = &settings.quiet},
    {0},
};

typedef struct job {
    dataset data;
    int64_t sample_count, samples_taken;
    wk_progress *bar;
} job;

/* The last batch starts over rather than fall short, since the model may take one size alone. */
static wk_tensors next_batch(void *user)
{
    job *self = user;
    double first = (double)self->samples_taken;
    self->samples_taken += settings.batch_size;
    wk_tensor *turns = wk_remainder(wk_arange(first, (double)self->samples_taken, 1, NULL),
                                    wk_scalar_int(self->sample_count));
    wk_tensor *places = wk_floor_divide(wk_mul(turns, wk_scalar_int(wk_numel(self->data.training))),
                                        wk_scalar_int(self->sample_count));
    wk_tensors batch = fetch_batch(&self->data, places, false);
    return wk_tensor_list(batch.items, batch.count ? self->data.input_count : 0);
}

static void show_progress(void *user, const char *stage, int64_t done, int64_t total)
{
    job *self = user;
    if (done > 0) {
        wk_progress_advance(self->bar, 1);
        return;
    }
    wk_release(self->bar);
    const char *unit = same_text(stage, "calibrating") ? "batches" : "layers";
    self->bar = wk_keep(wk_progress_new(stage, total, WK_OPTS(wk_progress_opts, .unit = unit)));
}

/* The file's, with the dtypes that --float32 gives them. */
static wk_onnx_value_infos inputs_of(wk_module *model)
{
    const wk_onnx_info *info = wk_onnx_info_of(model);
    wk_onnx_value_info *items =
        info ? wk_handle_new((info->inputs.count + 1) * sizeof *items, NULL) : NULL;
    for (int64_t i = 0; items && i < info->inputs.count; i++) {
        items[i] = info->inputs.items[i];
        if (widens && items[i].dtype != WK_INFER_DTYPE &&
            wk_dtype_is_floating_point(items[i].dtype))
            items[i].dtype = WK_FLOAT32;
    }
    return (wk_onnx_value_infos){items, items ? info->inputs.count : 0};
}

static bool open_samples(job *self, wk_module *model, wk_quantize_opts *opts)
{
    wk_onnx_value_infos inputs = inputs_of(model);
    settings.needs_no_target = true;
    use_records(wk_module_metadata(model));
    if (!ok() || !open_dataset(&self->data, inputs) || !check_sample_shapes(&self->data, inputs))
        return false;
    int64_t all = wk_numel(self->data.training), fixed = declared_batch(&self->data, inputs);
    self->sample_count = sample_limit && sample_limit < all ? sample_limit : all;
    if (fixed > 0 && fixed == all)
        self->sample_count = all; /* one call takes them all anyway */
    if (fixed || settings.batch_size > self->sample_count)
        settings.batch_size = fixed ? fixed : self->sample_count;
    opts->next_batch = next_batch;
    opts->batch_count = (self->sample_count + settings.batch_size - 1) / settings.batch_size;
    return true;
}

static const char *percentage(double share)
{
    return isnan(share) ? "-" : format("%.2f%%", 100 * share);
}

static const char *size_text(int64_t bytes)
{
    return bytes < 1000000 ? format("%.1f kB", (double)bytes / 1e3)
                           : format("%.1f MB", (double)bytes / 1e6);
}

static void print_report(const wk_quantize_report *report, const char *path)
{
    const wk_quantized_layer *worst = NULL;
    double largest = -1;
    int64_t done = 0;
    printf("%12s %12s %10s  %s\n", "result error", "weight error", "weights", "layer");
    for (int64_t i = 0; i < report->layer_count; i++) {
        const wk_quantized_layer *layer = &report->layers[i];
        printf("%12s %12s %10" PRId64 "  %s%s%s\n", percentage(layer->error),
               percentage(layer->weight_error), layer->weight_count, printable(layer->name),
               layer->left_because ? ": left, since " : "",
               layer->left_because ? with_own_cures(layer->left_because) : "");
        double error = fmax(layer->error, layer->weight_error);
        worst = error > largest ? layer : worst;
        largest = fmax(largest, error);
        done += !layer->left_because;
    }
    printf("quantized %" PRId64 " of %" PRId64 " layers", done, report->layer_count);
    if (worst)
        printf("; the largest error is %s, in %s", percentage(largest), printable(worst->name));
    if (!isnan(report->output_error))
        printf("\noutput error on the first batch: %s", percentage(report->output_error));
    printf("\nsize of the weights: %s, from %s\nwrote %s\n", size_text(report->bytes_after),
           size_text(report->bytes_before), printable(path));
}

static wk_quantize_opts chosen_options(job *self)
{
    wk_quantize_opts opts =
        *WK_OPTS(wk_quantize_opts, .opset = (int)opset, .percentile = percentile,
                 .block_size = (int)block_size, .accuracy_level = (int)accuracy_level,
                 .progress = settings.quiet ? NULL : show_progress, .user = self);
    opts.format = same_text(format_name, "int8")           ? WK_QUANTIZE_INT8
                  : same_text(format_name, "int8-dynamic") ? WK_QUANTIZE_INT8_DYNAMIC
                  : same_text(format_name, "int4")         ? WK_QUANTIZE_INT4
                                                           : WK_QUANTIZE_INT4_STANDARD;
    for (int i = 0; i < skipped.count; i++)
        opts.skip = listed(opts.skip, skipped.items[i]);
    if (opts.format == WK_QUANTIZE_INT8 && !settings.data)
        misuse("--to int8 needs calibration data: give --data, or take --to int8-dynamic");
    return opts;
}

static void quantize(const char *const *operands)
{
    job self = {0};
    wk_quantize_opts opts = chosen_options(&self);
    if (is_same_file(operands[1], operands[0]) || is_same_file(operands[1], settings.data))
        misuse("the result would overwrite the model or the data, which it cannot give back");
    wk_import_opts import_opts = import_options(shapes, (text_list){0});
    import_opts.allow_unsupported = !settings.data;
    wk_module *model =
        check_writable(operands[1], operands[0]) ? wk_import_onnx(operands[0], &import_opts) : NULL;
    if (widens)
        wk_module_to(model, WK_FLOAT32);
    if (!ok() || (settings.data && !open_samples(&self, model, &opts)))
        return;
    wk_module *result = wk_quantize(model, (wk_tensors){0}, &opts);
    wk_release(self.bar);
    const wk_onnx_info *info = wk_onnx_info_of(result);
    if (info && wk_export_onnx(result, (wk_tensors){0}, operands[1],
                               WK_OPTS(wk_export_opts, .opset = info->opset,
                                       .external_data = external_data)) == WK_OK)
        print_report(wk_quantize_report_of(result), operands[1]);
}

const command quantize_command = {
    .name = "quantize",
    .summary = "write a model with int8 or int4 weights",
    .usage = "MODEL.onnx OUT.onnx --to FORMAT [--data PATH] [options]",
    .operand_count = 2,
    .description =
        "int8 rounds the weights and the data between layers, by ranges that it finds on\n"
        "--data, and suits convolutional networks. int8-dynamic suits encoders, and int4\n"
        "language models. The data gets the preprocessing that `wick train` recorded in\n"
        "the model. Each layer's error is printed, to show which to --skip.\n",
    .options = options,
    .lender = train_options,
    .borrowed = "--batch-axis|--target|--feature|--standardize|--encoding|--delimiter|--decimal|"
                "--header|--skip-lines|--skip-footer|--resize|--crop|--max-pixel|--mean|--std|"
                "--color|--layout|--skip-unreadable",
    .examples = "  wick quantize tuned.onnx small.onnx --to int8 --data photos --samples 500\n"
                "  wick quantize encoder.onnx small.onnx --to int8-dynamic\n"
                "  wick quantize llm.onnx small.onnx --to int4 --skip lm_head\n",
    .run = quantize,
};
