/* The model that is trained, and its optimizer. */
#include "cli/train/head.h"
#include "cli/train/report.h"
#include "cli/train/training.h"

#include "cli/device.h"
#include <inttypes.h>

wk_tensors example_inputs(const session *run, int64_t count)
{
    wk_tensor *training = run->data.training;
    wk_tensor *places =
        wk_remainder(wk_arange(0, (double)count, 1, NULL), wk_scalar_int(wk_numel(training)));
    wk_tensors batch = fetch_batch(&run->data, wk_index_select(training, 0, places), false);
    return wk_tensor_list(batch.items, run->data.input_count);
}

/* Values for --shape that free each batch axis whose fixed size some batch would not have. */
static text_list freed_axes(const session *run)
{
    wk_onnx_value_infos inputs = run->info->inputs;
    text_list shapes = {wk_handle_new(inputs.count * sizeof *shapes.items, NULL), 0};
    bool all_full =
        wk_numel(run->data.training) % settings.batch_size == 0 &&
        (!run->data.validation || wk_numel(run->data.validation) % settings.batch_size == 0);
    for (int64_t i = 0; shapes.items && i < inputs.count; i++) {
        wk_dims shape = inputs.items[i].shape;
        int batch_axis = run->data.fields[i].batch_axis;
        if (batch_axis >= shape.count || shape.items[batch_axis] < 0 ||
            (all_full && shape.items[batch_axis] == settings.batch_size))
            continue;
        const char *axes = NULL;
        for (int axis = 0; axis < shape.count; axis++)
            axes = listed(axes, axis == batch_axis ? "batch" : "_");
        shapes.items[shapes.count++] = format("%s=%s", inputs.items[i].name, axes);
    }
    return shapes;
}

static const char *joined(text_list names)
{
    const char *list = NULL;
    for (int i = 0; i < names.count; i++)
        list = listed(list, names.items[i]);
    return list;
}

wk_import_opts training_options(const session *run, text_list shapes, text_list selected)
{
    wk_import_opts opts = import_options(shapes, selected);
    opts.freeze = joined(settings.freeze);
    opts.unfreeze = joined(settings.unfreeze);
    opts.by_use_alone = run->by_use_alone;
    opts.master_weights = !run->by_use_alone && (!settings.lora || settings.unfreeze.count);
    return opts;
}

static wk_module *import_with(session *run, text_list shapes, bool hold_batch_norms)
{
    run->imported_with = training_options(run, shapes, (text_list){&run->goal.value, 1});
    run->imported_with.hold_batch_norms = hold_batch_norms;
    return wk_import_onnx(settings.model, &run->imported_with);
}

static bool has_node(const wk_onnx_info *info, const char *type)
{
    for (int64_t i = 0; i < info->nodes.count; i++)
        if (node_is(&info->nodes.items[i], type))
            return true;
    return false;
}

bool rounds_weights(const session *run)
{
    return run->imported_with.master_weights && has_node(run->info, "DequantizeLinear");
}

/* A batch norm that saw a batch in parts would normalise each by its own statistics. */
static wk_module *import_trainee(session *run)
{
    text_list shapes = freed_axes(run);
    wk_module *model = import_with(run, shapes, settings.hold_batch_norms || settings.lora);
    if (wk_error() != WK_ERROR_UNSUPPORTED || shapes.count == 0 ||
        !(run->fixed_batch = declared_batch(&run->data, run->info->inputs)))
        return model;
    const char *reason = format("%s", wk_error_message());
    wk_clear_error();
    model = import_with(run, (text_list){0}, true);
    if (model)
        note("sending the samples through %" PRId64 " at a time%s, since %s", run->fixed_batch,
             has_node(run->info, "BatchNormalization") ? ", with batch norms held" : "", reason);
    return model;
}

static bool check_trainable(const session *run)
{
    wk_tensors parameters = run->weights.masters;
    for (int64_t i = 0; i < parameters.count; i++)
        if (wk_requires_grad(parameters.items[i]))
            return true;
    const wk_onnx_info *info = wk_onnx_info_of(run->model);
    return reject("%s", parameters.count ? "--freeze leaves no parameter to train"
                        : info && has_quantized_weights(info)
                            ? "the model has no parameter to train, since its weights are "
                              "quantized; " QUANTIZED_CURE
                        : info && info->held.count
                            ? "the model has no parameter to train; `wick inspect` says why it "
                              "holds tensors, and --unfreeze trains them"
                            : "the model has no parameter to train");
}

static wk_optimizer *make_optimizer(wk_tensors parameters)
{
    wk_optimizer *optimizer =
        same_text(settings.optimizer, "sgd")
            ? wk_sgd(parameters, WK_OPTS(wk_sgd_opts, .momentum = settings.momentum))
        : same_text(settings.optimizer, "adam") ? wk_adam(parameters, NULL)
                                                : wk_adamw(parameters, NULL);
    wk_set_option(optimizer, NULL, "lr", settings.lr);
    wk_set_option(optimizer, NULL, "weight_decay", settings.weight_decay);
    return optimizer;
}

bool prepare_training(session *run)
{
    if (!check_sample_shapes(&run->data, run->info->inputs))
        return false;
    run->goal = find_objective(run->info, &run->data);
    run->model = import_trainee(run);
    take_fingerprints(run);
    int64_t count = run->fixed_batch ? run->fixed_batch : settings.batch_size;
    wk_linear_layers layers = settings.lora ? freeze_base(run) : (wk_linear_layers){0};
    if (settings.classes)
        replace_head(run->model, settings.classes, example_inputs(run, count));
    if (settings.lora)
        add_adapters(run, layers);
    look_for_probabilities(&run->goal, run->model, example_inputs(run, count));
    wk_module_to_device(run->model, device_settings.device);
    run->weights = make_masters(run_parameters(run));
    if (!ok() || (settings.epochs > 0 && !check_trainable(run)))
        return false;
    run->optimizer = make_optimizer(run->weights.masters);
    run->loader =
        wk_loader_from_tensors(WK_TENSORS(run->data.training), settings.batch_size,
                               WK_OPTS(wk_loader_opts, .shuffle = !settings.no_shuffle,
                                       .drop_last = settings.drop_last, .seed = settings.seed));
    return ok();
}
