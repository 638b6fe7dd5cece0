/* How much quantizing loses. */
#include <math.h>

#include "quantize/placement.h"

bool is_all_finite(wk_tensor *x)
{
    wk_scope *scope = wk_scope_open();
    bool is_finite = x && (!is_floating(x->dtype) || x->numel == 0 ||
                           (isfinite(wk_item(wk_min(x))) && isfinite(wk_item(wk_max(x)))));
    wk_scope_close(scope);
    return is_finite;
}

double relative_norm(wk_tensor *difference, wk_tensor *exact)
{
    double lost = wk_item(wk_norm(difference, 2, WK_NO_DIMS, false));
    return lost == 0 ? 0 : lost / wk_item(wk_norm(exact, 2, WK_NO_DIMS, false));
}

static wk_tensor *on_grid(wk_tensor *x, const grid *levels)
{
    wk_tensor *scale = wk_scalar(levels->scale), *steps = wk_round_(wk_div(x, scale));
    wk_clamp_(steps, wk_scalar(-levels->zero_point), wk_scalar(UINT8_MAX - levels->zero_point));
    return wk_mul_(steps, scale);
}

/* Runs a layer's node again on rounded operands. One in a loop keeps its largest error. */
static void measure_node(node_watcher *watcher, const import_node *node, wk_tensor *const *inputs,
                         wk_tensor *const *outputs)
{
    quantizer *self = ((quantizer_watcher *)watcher)->quantizer;
    const value_notes *notes =
        node->outputs.count > 0 ? watched_notes(watcher, node->outputs.items[0]) : NULL;
    const weighted_layer *layer = notes ? notes->layer : NULL;
    if (!layer || layer->report->left_because || layer->kind == LAYER_EMBEDDING ||
        notes != notes_of(layer->node->outputs[0]))
        return;
    const byte_weight *weight = static_weight_of(self, layer);
    if (!weight)
        return;
    wk_tensor *levels = weight->levels->constant;
    wk_tensor *scales = along_channels(weight->scales->constant, levels->rank, weight->axis);
    wk_tensor *rounded[OPERATOR_SLOTS] = {on_grid(inputs[0], notes_of(layer->input)->grid),
                                          wk_mul(levels, scales), inputs[2]};
    wk_tensor *results[OPERATOR_SLOTS] = {0};
    import_call call = {node->row,
                        node,
                        .opset = node->opset,
                        .inputs = rounded,
                        .outputs = results,
                        .input_count = node->inputs.count,
                        .output_count = 1};
    if (!failed())
        node->row->run(&call);
    layer->report->error =
        fmax(layer->report->error, relative_norm(wk_sub(results[0], outputs[0]), outputs[0]));
}

bool measure_layers(quantizer *self)
{
    wk_scope *scope = wk_scope_open();
    quantizer_watcher watcher = {{.after = measure_node}, self};
    run_reference(self, self->first_call, &watcher.base);
    wk_scope_close(scope);
    return !failed();
}

/* An output whose shape follows the values, as a detector's does, may not be comparable. */
double measure_outputs(const quantizer *self, wk_module *result)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors exact = run_reference(self, self->first_call, NULL);
    wk_tensors rounded = run_on_cpu(result, self->first_call);
    double largest = NAN;
    for (int64_t i = 0; i < exact.count && !failed(); i++) {
        wk_tensor *y = exact.items[i];
        if (!is_floating(y->dtype) || !same_shape(y, rounded.items[i]))
            continue;
        y = wk_to(y, WK_FLOAT32);
        largest = fmax(largest, relative_norm(wk_sub(rounded.items[i], y), y));
    }
    wk_scope_close(scope);
    return largest;
}
