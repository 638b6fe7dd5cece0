/* The model that is trained, and its optimizer. */
#include "cli/train/head.h"
#include "cli/train/training.h"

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

static bool check_sample_shapes(const session *run)
{
    wk_tensors sample = example_inputs(run, 1);
    for (int64_t i = 0; i < sample.count && ok(); i++) {
        const wk_onnx_value_info *input = &run->info->inputs.items[i];
        wk_dims shape = wk_shape(sample.items[i]);
        const char *cure = shape_to_fit(input, shape, run->data.fields[i].batch_axis);
        if (cure)
            reject("a sample of \"%s\" is %s, but the model takes %s; %s the model with "
                   "`wick convert --shape %s`",
                   input->name, dims_text(shape), value_type_text(input),
                   run->data.images ? "change the options for images, or" : "change the data, or",
                   cure);
    }
    return ok();
}

static wk_module *import_trainee(session *run)
{
    wk_import_opts opts = import_options(freed_axes(run), (text_list){&run->goal.value, 1});
    opts.hold_batch_norms = settings.hold_batch_norms;
    for (int i = 0; i < settings.freeze.count; i++)
        opts.freeze = listed(opts.freeze, settings.freeze.items[i]);
    wk_module *model = wk_import_onnx(settings.model, &opts);
    if (settings.classes)
        replace_head(model, settings.classes, example_inputs(run, settings.batch_size));
    return model;
}

static wk_optimizer *make_optimizer(wk_tensors parameters)
{
    bool any_trains = false;
    for (int64_t i = 0; i < parameters.count; i++)
        any_trains |= wk_requires_grad(parameters.items[i]);
    if (!any_trains)
        reject(parameters.count ? "--freeze leaves no parameter to train"
                                : "the model has no parameter to train");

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
    if (!check_sample_shapes(run))
        return false;
    run->goal = find_objective(run->info, &run->data);
    run->model = import_trainee(run);
    run->optimizer = make_optimizer(wk_parameters(run->model));
    run->loader =
        wk_loader_from_tensors(WK_TENSORS(run->data.training), settings.batch_size,
                               WK_OPTS(wk_loader_opts, .shuffle = !settings.no_shuffle,
                                       .drop_last = settings.drop_last, .seed = settings.seed));
    return ok();
}
