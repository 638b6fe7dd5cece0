/* --lora: adapters train in place of the model's parameters. */
#include "cli/train/training.h"

/* A list of names in which each item matches one layer alone. */
static const char *with_layer(const char *list, const wk_linear_layer *layer)
{
    return listed(list, wk_onnx_quote_name(format("^%s", layer->name)));
}

/* Those that --unfreeze names are what a second import leaves to train if all else is frozen.
 * Their layers are marked as frozen in `layers`, so that they get no adapter. */
static void release_unfrozen(session *run, wk_linear_layers layers)
{
    wk_scope *scope = wk_scope_open();
    wk_import_opts opts = training_options(run, (text_list){0}, (text_list){&run->goal.value, 1});
    opts.freeze = "*";
    wk_module *second = wk_import_onnx(settings.model, &opts);
    wk_linear_layers same = wk_lora_layers(second);
    for (int64_t i = 0; i < same.count && i < layers.count; i++)
        ((wk_linear_layer *)layers.items)[i].is_frozen |= !same.items[i].is_frozen;
    wk_named_tensors all = wk_named_parameters(second);
    for (int64_t i = 0; i < all.count; i++)
        if (wk_requires_grad(all.items[i].tensor))
            wk_requires_grad_(wk_get_parameter(run->model, all.items[i].name), true);
    wk_scope_close(scope);
}

wk_linear_layers freeze_base(session *run)
{
    wk_linear_layers layers = wk_lora_layers(run->model);
    wk_freeze(run->model);
    if (settings.unfreeze.count)
        release_unfrozen(run, layers);
    return layers;
}

/* A layer gets an adapter unless --freeze named it, or its weight trains. */
void add_adapters(const session *run, wk_linear_layers before)
{
    wk_linear_layers now = wk_lora_layers(run->model);
    const char *targets = NULL;
    for (int64_t i = 0; i < now.count && i < before.count; i++)
        if (!before.items[i].is_frozen && (now.items[i].is_frozen || !now.items[i].can_merge))
            targets = with_layer(targets, &now.items[i]);
    if (now.count > 0 && !targets)
        reject("--lora has no layer to adapt: each linear layer is frozen, or trains in full");
    wk_lora_add(run->model, settings.lora,
                WK_OPTS(wk_lora_opts, .targets = targets, .freeze = false));
}

/* The draws come from a generator of their own, so that a resumed run stays the same. */
void add_same_adapters(const session *run, wk_module *model)
{
    wk_linear_layers layers = wk_lora_layers(run->model);
    const char *targets = NULL;
    for (int64_t i = 0; i < layers.count; i++)
        if (layers.items[i].rank > 0)
            targets = with_layer(targets, &layers.items[i]);
    wk_lora_add(model, settings.lora,
                WK_OPTS(wk_lora_opts, .targets = targets, .generator = wk_generator_new(0),
                        .freeze = false));
}
