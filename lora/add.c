/* Choosing layers by name, and giving them new adapters. */
#include <math.h>
#include <string.h>
#include <wick/autograd.h>

#include "libtensor/base/options.h"
#include "libtensor/ops/random.h"
#include "libtensor/tensor/dims.h"
#include "lora/layers.h"
#include "onnx_format/axis_string.h"

void wk_lora_opts_init(wk_lora_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_lora_opts, opts, size, .freeze = true);
}

static bool matches(const found_layer *layer, const char *item)
{
    if (*item == '^')
        return strcmp(layer->name, item + 1) == 0;
    return ends_with_path(layer->name, item) ||
           (layer->attention && matches(layer->attention, item));
}

/* Gives each layer that `list` names that rank. */
static bool choose(const layer_list *layers, const char *list, int64_t rank)
{
    int count;
    arena *memory = arena_new();
    const tensor_spec *items = memory ? parse_name_list(memory, list, "layer", &count) : NULL;
    for (int i = 0; items && i < count; i++) {
        bool found = false;
        for (int64_t j = 0; j < layers->count; j++) {
            if (matches(&layers->items[j], items[i].name)) {
                layers->items[j].rank = rank;
                found = true;
            }
        }
        if (!found)
            return fail(
                WK_ERROR_ARGUMENT,
                "no linear layer is named \"%s\" or ends with that; the first is \"%s\", and "
                "wk_lora_layers lists them all",
                items[i].name, layers->items->name);
    }
    return items;
}

static bool refuse_rank(const found_layer *layer, int64_t most)
{
    return fail(WK_ERROR_ARGUMENT,
                "the rank %" PRId64 " is above the width of the layer \"%s\", which has %" PRId64
                " inputs and %" PRId64 " outputs; use a rank of at most %" PRId64,
                layer->rank, layer->name, in_width(&layer->facts.block),
                out_width(&layer->facts.block), most);
}

static int64_t smaller_width(const found_layer *layer)
{
    return min_int64(layer->facts.block.sizes[0], layer->facts.block.sizes[1]);
}

/* A head with a few outputs does not hold all other layers to so low a rank. */
static bool check_rank_fits(const layer_list *layers)
{
    const found_layer *widest = NULL;
    for (int64_t i = 0; i < layers->count; i++) {
        const found_layer *layer = &layers->items[i];
        const int64_t *sizes = layer->facts.block.sizes;
        if (layer->rank > max_int64(sizes[0], sizes[1]))
            return refuse_rank(layer, smaller_width(layer));
        if (layer->rank > 0 && (!widest || smaller_width(layer) > smaller_width(widest)))
            widest = layer;
    }
    if (!widest)
        return fail(WK_ERROR_ARGUMENT, "`targets` and `exclude` leave no layer to adapt");
    return widest->rank <= smaller_width(widest) || refuse_rank(widest, smaller_width(widest));
}

static bool plan_adapters(const layer_list *layers, int64_t rank, const wk_lora_opts *o)
{
    if (rank < 1)
        return fail(WK_ERROR_ARGUMENT, "the rank is %" PRId64 ", and must be at least 1", rank);
    if (!isfinite(o->alpha) || o->alpha < 0)
        return fail(WK_ERROR_ARGUMENT, "alpha is %g, and must be finite and not negative",
                    o->alpha);
    if (layers->count == 0)
        return fail(WK_ERROR_ARGUMENT,
                    "the model has no linear layer with a floating input and result to adapt");
    for (int64_t i = 0; i < layers->count; i++) {
        layers->items[i].rank = o->targets ? 0 : rank;
        layers->items[i].alpha = o->alpha > 0 ? o->alpha : (double)rank;
    }
    return check_probability(o->dropout) && choose(layers, o->targets, rank) &&
           choose(layers, o->exclude, 0) && check_rank_fits(layers);
}

/* This is Kaiming's even draw with a slope of sqrt(5), as for a linear layer's own weight. */
static void draw_adapters(const layer_list *layers, wk_generator *generator)
{
    for (int64_t i = 0; i < layers->count; i++) {
        const found_layer *layer = &layers->items[i];
        double bound = 1 / sqrt((double)max_int64(in_width(&layer->facts.block), 1));
        if (layer->added && layer->first_call == layer)
            wk_uniform_(adapter_of(layer)->down, -bound, bound, generator);
    }
}

wk_status wk_lora_add(wk_module *module, int64_t rank, const wk_lora_opts *opts)
{
    API_CALL;
    wk_lora_opts o = READ_OPTS(wk_lora_opts, opts);
    wk_scope *scope = wk_scope_open();
    layer_list *layers = READY(module) ? list_linear_layers(module) : NULL;
    wk_tensors base = {0};
    if (layers && plan_adapters(layers, rank, &o) && attach_adapters(module, layers, o.dropout)) {
        wk_set_grad_enabled(false);
        draw_adapters(layers, o.generator);
        base = o.freeze ? base_parameters(module, layers) : base;
    }
    if (failed())
        undo_additions(layers);
    else
        stop_training(base);
    wk_scope_close(scope);
    return wk_error();
}
