/* Writing the trained model. The file is imported afresh and given the trained weights, so that it
 * keeps its declared axes, its other outputs and a final Softmax. */
#include "cli/train/training.h"

#include "cli/json.h"

/* With its other outputs, the file may use a tensor in more ways, and so give it another role. */
static void set_tensor(wk_module *model, wk_named_tensor trained)
{
    wk_tensor *values = wk_to_device(wk_detach(trained.tensor), WK_CPU);
    if (!ok() || wk_set_parameter(model, trained.name, values) != WK_ERROR_ARGUMENT)
        return;
    wk_clear_error();
    wk_set_buffer(model, trained.name, values);
}

static wk_module *import_result(const session *run)
{
    wk_import_opts opts = training_options(run, run->result_shapes, (text_list){0});
    wk_module *model = wk_import_onnx(settings.model, &opts);
    if (settings.lora)
        add_same_adapters(run, model);
    wk_named_tensors parameters = wk_named_parameters(run->model),
                     buffers = wk_named_buffers(run->model);
    for (int64_t i = 0; i < parameters.count; i++)
        set_tensor(model, parameters.items[i]);
    for (int64_t i = 0; i < buffers.count; i++)
        set_tensor(model, buffers.items[i]);
    if (settings.lora)
        merge_if_finite(model);

    const dataset *data = &run->data;
    if (data->preprocessing)
        wk_module_set_metadata(model, "wick.preprocessing", data->preprocessing);
    if (data->classes.count || settings.classes)
        wk_module_set_metadata(model, "wick.classes",
                               data->classes.count ? json_names(data->classes) : NULL);
    return model;
}

/* Exports to `path`, or if that is NULL, to memory of the current scope, which it returns. */
static const void *export_to(const session *run, const char *path, size_t *size)
{
    wk_dims declared = run->info->inputs.items[0].shape;
    int axis = run->data.fields[0].batch_axis;
    wk_tensors inputs = example_inputs(
        run, axis < declared.count && declared.items[axis] > 0 ? declared.items[axis] : 2);

    wk_export_opts opts = *WK_OPTS(wk_export_opts, .opset = run->opset);
    /* A new head's declared size no longer holds, so the outputs keep their names alone. */
    for (int64_t i = 0; settings.classes && i < run->info->outputs.count; i++)
        opts.outputs = listed(opts.outputs, wk_onnx_quote_name(run->info->outputs.items[i].name));
    if (!path)
        return wk_export_onnx_to_memory(import_result(run), inputs, size, &opts);
    wk_export_onnx(import_result(run), inputs, path, &opts);
    return NULL;
}

static bool export_result(const session *run, const char *path)
{
    wk_scope *scope = wk_scope_open();
    size_t size;
    export_to(run, path, &size);
    wk_scope_close(scope);
    return ok();
}

wk_module *reimport_result(const session *run)
{
    size_t size = 0;
    wk_tensor *random = wk_generator_get_state(NULL);
    const void *bytes = export_to(run, NULL, &size);
    wk_generator_set_state(NULL, random);
    return wk_import_onnx_from_memory(bytes, size, &run->imported_with);
}

static bool fits_in_memory(wk_module *model)
{
    double bytes = 0;
    wk_tensors parameters = wk_parameters(model);
    for (int64_t i = 0; i < parameters.count; i++)
        bytes += (double)wk_numel(parameters.items[i]) *
                 (double)wk_dtype_size(wk_dtype_of(parameters.items[i]));
    return bytes < 1 << 30;
}

/* Values for --shape that give each free axis but the batch axis the size that it has in the data.
 */
static text_list data_shapes(const session *run)
{
    wk_onnx_value_infos inputs = run->info->inputs;
    wk_tensors examples = example_inputs(run, 1);
    text_list shapes = {wk_handle_new(inputs.count * sizeof *shapes.items, NULL), 0};
    for (int64_t i = 0; shapes.items && i < examples.count; i++) {
        const char *axes = "";
        for (int axis = 0; axis < wk_dim(examples.items[i]); axis++)
            axes = listed(axes, axis == run->data.fields[i].batch_axis
                                    ? "_"
                                    : format("%lld", (long long)wk_size(examples.items[i], axis)));
        shapes.items[shapes.count++] = format("%s=%s", inputs.items[i].name, axes);
    }
    return shapes;
}

/* A file may call an axis free although its nodes take one size, as PyTorch's attention does. */
static bool try_export(session *run)
{
    run->result_shapes = (text_list){0};
    if (export_result(run, NULL) || wk_error() != WK_ERROR_TRACE)
        return ok();
    const char *reason = format("%s", wk_error_message());
    wk_clear_error();
    run->result_shapes = data_shapes(run);
    if (export_result(run, NULL))
        note("fixing all axes but the batch axis at the data's sizes, since %s", reason);
    return ok();
}

bool check_result(session *run)
{
    run->opset = settings.opset ? (int)settings.opset : writable_opset(run->info);
    if (!fits_in_memory(run->model) || try_export(run))
        return ok();
    const int usual = 17;
    if (wk_error() != WK_ERROR_TRACE || settings.opset || run->opset >= usual)
        return false;
    note("using opset %d, since %s", usual, wk_error_message());
    wk_clear_error();
    run->opset = usual;
    return try_export(run);
}

bool write_result(const session *run)
{
    return export_result(run, settings.out);
}
