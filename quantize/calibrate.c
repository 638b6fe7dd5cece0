/* The ranges of the values that are to be rounded, from runs of the floating graph.
 *
 * For percentiles each value has a histogram whose bins are the leading bits of a float. That takes
 * one pass and fixed memory, gives the same result in any order, and is good to 3% at any size. */
#include <math.h>
#include <string.h>

#include "nn/names.h"
#include "quantize/placement.h"

enum {
    FRACTION_BITS = 5,
    DROPPED_BITS = 23 - FRACTION_BITS,
    FIRST_BIN = (127 - 32) << FRACTION_BITS, /* sizes from 2^-32 to 2^32 are told apart */
    BIN_COUNT = 64 << FRACTION_BITS
};

typedef struct value_range {
    interval extremes; /* with 0 between them, which every grid has */
    bool feeds_layer;
    int64_t total;
    int64_t (*counts)[BIN_COUNT]; /* of the positive and the negative elements by size, or NULL */
} value_range;

static void count_sizes(value_range *range, wk_tensor *x)
{
    x = !x || is_dense(x) ? x : wk_contiguous(x);
    for (int64_t i = 0; x && i < x->numel; i++) {
        uint32_t bits;
        memcpy(&bits, (const float *)x->data + i, sizeof bits);
        int64_t bin = (int64_t)((bits & INT32_MAX) >> DROPPED_BITS) - FIRST_BIN;
        range->counts[bits >> 31][min_int64(max_int64(bin, 0), BIN_COUNT - 1)]++;
    }
}

static void observe(value_notes *notes, wk_tensor *x)
{
    value_range *range = notes->range;
    notes->was_reached = true;
    if (!range || !x || x->numel == 0 || failed())
        return;
    double low = wk_item(wk_min(x)), high = wk_item(wk_max(x));
    bool may_be_mask = !notes->layer && !range->feeds_layer; /* which then stays in float32 */
    if (isnan(low) || isnan(high) || high == INFINITY || (isinf(low) && !may_be_mask))
        record_error(WK_ERROR_ARGUMENT, "the value \"%s\" is not finite on the calibration data",
                     notes->name);
    range->extremes = (interval){fmin(range->extremes.low, low), fmax(range->extremes.high, high)};
    range->total += x->numel;
    if (range->counts)
        count_sizes(range, wk_to(x, WK_FLOAT32));
}

value_notes *watched_notes(const node_watcher *watcher, const import_value *value)
{
    const quantizer *self = ((const quantizer_watcher *)watcher)->quantizer;
    return value ? names_find(&self->watched, value->name) : NULL;
}

/* A graph's input has no node that gives it, and is seen where it is read. */
static void observe_node(node_watcher *watcher, const import_node *node, wk_tensor *const *inputs,
                         wk_tensor *const *outputs)
{
    for (int i = 0; i < node->inputs.count; i++) {
        value_notes *notes = watched_notes(watcher, node->inputs.items[i]);
        if (notes && notes->is_graph_input)
            observe(notes, inputs[i]);
    }
    for (int i = 0; i < node->outputs.count; i++) {
        value_notes *notes = watched_notes(watcher, node->outputs.items[i]);
        if (notes)
            observe(notes, outputs[i]);
    }
}

static void watch(quantizer *self, const onnx_value *value)
{
    if (!names_find(&self->watched, value->name))
        names_add(&self->watched, notes_of(value));
}

static void watch_range(quantizer *self, const onnx_value *value)
{
    value_notes *notes = notes_of(value);
    watch(self, value);
    if (notes->range)
        return;
    notes->range = arena_allocate(self->memory, 1, sizeof *notes->range);
    if (notes->range && self->options.percentile < 100)
        notes->range->counts = arena_allocate(self->memory, 2, sizeof *notes->range->counts);
}

static void choose_what_to_watch(quantizer *self, onnx_node *node)
{
    const weighted_layer *layer = layer_at(node);
    if (layer && layer->kind != LAYER_EMBEDDING) {
        watch(self, layer->node->outputs[0]);
        watch_range(self, layer->input);
        if (!failed())
            notes_of(layer->input)->range->feeds_layer = true;
    }
    for (int i = 0; i < node->output_count; i++) {
        if (!node->outputs[i] || !notes_of(node->outputs[i])->is_int8)
            continue;
        watch_range(self, node->outputs[i]);
        for (int j = 0; j < carrier_of(self, node).data_count; j++)
            watch_range(self, node->inputs[j]);
    }
}

/* A layer in a branch that was never taken has no range. */
static void leave_if_unreached(quantizer *self, onnx_node *node)
{
    (void)self;
    const weighted_layer *layer = layer_at(node);
    if (layer && layer->kind != LAYER_EMBEDDING && !notes_of(layer->node->outputs[0])->was_reached)
        layer->report->left_because = "no calibration data reached it";
}

bool calibrate(quantizer *self)
{
    quantizer_watcher watcher = {{.after = observe_node}, self};
    return place_int8(self) && visit_nodes(self, self->graph, choose_what_to_watch, false) &&
           run_all_batches(self, &watcher.base) &&
           visit_nodes(self, self->graph, leave_if_unreached, false) && count_layers_to_do(self) &&
           find_drowning_grids(self) && place_int8(self);
}

/* The least bin edge that has no more than `spare` of the counted sizes above it. */
static double size_below(const int64_t *counts, double spare)
{
    int bin = BIN_COUNT;
    for (double above = 0; bin > 0 && above + (double)counts[bin - 1] <= spare; bin--)
        above += (double)counts[bin - 1];
    uint32_t bits = (uint32_t)(FIRST_BIN + bin) << DROPPED_BITS;
    float edge;
    memcpy(&edge, &bits, sizeof edge);
    return bin == BIN_COUNT ? INFINITY : bin <= 1 ? 0 : edge;
}

/* A value that is nearly always 0 keeps its extremes, since nothing else would be left. */
interval calibrated_range(const quantizer *self, const onnx_value *value)
{
    const value_range *range = notes_of(value)->range;
    if (!range->counts)
        return range->extremes;
    double spare = (1 - self->options.percentile / 100) * (double)range->total;
    interval inner = {fmax(range->extremes.low, -size_below(range->counts[1], spare)),
                      fmin(range->extremes.high, size_below(range->counts[0], spare))};
    return inner.low < inner.high ? inner : range->extremes;
}
